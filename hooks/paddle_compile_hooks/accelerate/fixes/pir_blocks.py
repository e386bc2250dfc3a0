"""Reads parts of a PIR block, where `block.ops` would make a Python object of every op in it."""

from __future__ import annotations

import contextlib
import itertools
import sys
import weakref
from typing import Any, Iterable, Iterator

from paddle_compile_hooks.accelerate.replacing import watch
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.pir_ids import last_op_id

_MOVES = (
    "paddle.pir:Block.move_op",
    "paddle.pir:Block.move_op_to_block_end",
    "paddle.pir:Operation.move_before",
    "paddle.pir:PassManager.run",
)

_cursor_works: bool | None = None


def forwards(block: Any) -> Iterator[Any]:
    """Yields the block's ops, from the first."""
    if not _can_walk(block):
        yield from block.ops
        return
    cursor = _cursor(block, block.front())
    for _ in range(len(block)):
        yield cursor.next()


def backwards(block: Any, before: Any = None) -> Iterator[Any]:
    """Yields the block's ops in reverse, from the last or from the one ahead of `before`."""
    if not _can_walk(block):
        yield from reversed(list(itertools.takewhile(lambda op: op is not before, block.ops)))
        return
    cursor, first, op = _cursor(block, before), block.front(), before
    while op is not first:
        op = cursor.prev()
        yield op


def _can_walk(block: Any) -> bool:
    """Tries the cursor once, on a block of the job's own: a block made for it would use up op ids.

    With two ops, no step leaves the block, whether it reads before it moves or after.
    """
    global _cursor_works
    if len(block) < 2:
        return False
    if _cursor_works is None:
        _cursor_works = False
        with contextlib.suppress(Exception):
            first = block.front()
            cursor = _cursor(block, first)
            steps_match = cursor.next() is first and cursor.prev() is first
            _cursor_works = steps_match and _cursor(block, None).prev() is block.back()
        if not _cursor_works:
            faults.say("this Paddle's cursor steps otherwise, so the fixes still list whole blocks")
    return _cursor_works


def _cursor(block: Any, before: Any) -> Any:
    """Returns a copy of the builder's cursor, the only one that Python can get."""
    pir = sys.modules["paddle.pir"]
    with block:
        if before is not None:
            pir.set_insertion_point(before)
        return pir.get_current_insertion_point()


class OpsFromEnd:
    """Stands in for `block.ops` where only its length and its last items are read, at once."""

    def __init__(self, block: Any) -> None:
        self._length = len(block)
        self._unread = backwards(block)
        self._read: list[Any] = []

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int | slice) -> Any:
        place = range(self._length)[index]
        if isinstance(place, range):
            return [self[each] for each in place]
        depth = self._length - place
        self._read += itertools.islice(self._unread, max(0, depth - len(self._read)))
        return self._read[depth - 1]


class Growth:
    """Compares the global blocks of some programs with what they were at the last mark.

    It proves that they have only gained ops, so that what is known of the old ones still holds.
    Paddle numbers ops as it creates them. If the blocks grew by as many ops as were created, none
    was removed or replaced, even in C++. Only a move leaves no such trace, so moves are watched.
    """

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
        """Returns how many ops the program has gained, or None if more may have changed."""
        gains = {
            marked: len(marked.global_block()) - length for marked, length in self._lengths.items()
        }
        created = self._last_id.value - self._marked_id
        return gains.get(program) if sum(gains.values()) == created else None

    def new_ops(self, ops: Iterable[Any]) -> list[Any]:
        """Returns the first of `ops`, as far as they were created since the mark."""
        return list(itertools.takewhile(lambda op: op.id() > self._marked_id, ops))

    def removed_op(self, program: Any) -> None:
        """Accounts for a removal that the caller knows of."""
        if program in self._lengths:
            self._lengths[program] -= 1

    def forget(self, _: Any = None) -> None:
        self._lengths.clear()
