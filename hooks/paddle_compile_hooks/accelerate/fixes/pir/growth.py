"""Proves that programs have only gained ops, so that what is known of their old ops still holds.

Paddle numbers ops as it creates them. If the blocks grew by as many ops as were created, none was
removed or replaced, even by a pass in C++. Only a move leaves no such trace, so moves are watched.
"""

from __future__ import annotations

import itertools
import weakref
from typing import Any, Iterable

from paddle_compile_hooks.accelerate.replacing import watch
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.pir_ids import last_op_id

_MOVES = (
    "paddle.pir:Block.move_op",
    "paddle.pir:Block.move_op_to_block_end",
    "paddle.pir:Operation.move_before",
    "paddle.pir:PassManager.run",
)


class Growth:
    """Compares the global blocks of some programs with what they were at the last mark."""

    def __init__(self, patches: Patches) -> None:
        self._last_id = last_op_id()
        self._marked_id = 0
        self._lengths: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        for move in _MOVES:
            watch(patches, move, self.forget)

    def mark(self, *programs: Any) -> None:
        self._marked_id = self._last_id.value
        self._lengths.clear()
        for program in programs:
            self._lengths[program] = len(program.global_block())

    def gained(self, program: Any) -> int | None:
        """How many ops the program has gained, or None if anything else may have changed."""
        gains = {
            marked: len(marked.global_block()) - length for marked, length in self._lengths.items()
        }
        created = self._last_id.value - self._marked_id
        return gains.get(program) if sum(gains.values()) == created else None

    def new_ops(self, ops: Iterable[Any]) -> list[Any]:
        """The first of `ops`, as far as they were created since the mark."""
        return list(itertools.takewhile(lambda op: op.id() > self._marked_id, ops))

    def removed_op(self, program: Any) -> None:
        """Accounts for a removal that the caller knows of."""
        if program in self._lengths:
            self._lengths[program] -= 1

    def forget(self, _: Any = None) -> None:
        self._lengths.clear()
