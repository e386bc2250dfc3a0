"""`static.data` remembers where the inputs ended, and looks only at newer ops."""

from __future__ import annotations

import sys
import weakref
from typing import Any

from paddle_compile_hooks.accelerate.fixes.pir.growth import Growth
from paddle_compile_hooks.accelerate.fixes.pir.walking import backwards, forwards
from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_DATA = "paddle.static.input:data"


class _EndOfInputs:
    def __init__(self, growth: Growth) -> None:
        self._growth = growth
        self._found: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    def find(self, program: Any) -> list[Any]:
        """A list of the first op that is no input, if there is one."""
        others = (op for op in self._candidates(program) if op.name() != "pd_op.data")
        found = next(others, None)
        self._found.clear()
        self._found[program] = found
        self._growth.mark(program, sys.modules["paddle.pir.core"].default_startup_program())
        return [] if found is None else [found]

    def _candidates(self, program: Any) -> Any:
        """Ops in the block's order, among which is the one to find."""
        block, gained = program.global_block(), self._growth.gained(program)
        if gained is None or program not in self._found:
            return forwards(block)
        known = self._found[program]
        at_start = self._growth.new_ops(forwards(block))
        after_inputs = self._growth.new_ops(backwards(block, known))[::-1]
        at_end = self._growth.new_ops(backwards(block))
        if len({*at_start, *after_inputs, *at_end}) != gained:
            # The missing ones may stand among the inputs.
            return forwards(block)
        return at_start + after_inputs + ([] if known is None else [known])


def apply(patches: Patches) -> None:
    edits = {"default_main_program.global_block().ops": "{find}(default_main_program)"}
    rewrite(patches, _DATA, edits, find=_EndOfInputs(Growth(patches)).find)


RELIES_ON = (_DATA,)
NEEDS_VERIFIED_COMMIT = True
