"""The line of source that SOT is translating.

The code that SOT writes to go on after a break has wrong line numbers, and each further break adds
to the error. So its instruction is looked up among those of the function that it was made from.
"""

from __future__ import annotations

import itertools
from typing import Any, Sequence

from paddle_compile_hooks.record.user_sites import CallSite
from paddle_compile_hooks.shared.hook_table import plain_name


class SotLines:
    def __init__(self) -> None:
        self._originals: dict[tuple[str, int], tuple[list[object], list[int]]] = {}

    def site_of(self, executor: Any) -> CallSite:
        frame = getattr(executor, "vframe", None)
        code, done = (frame.code, frame.lasti) if frame else (executor._code, executor._lasti)
        function, instructions = (code.co_filename, code.co_firstlineno), executor._instructions
        keys, at = list(map(_key, instructions)), max(done - 1, 0)
        if plain_name(code.co_name) == code.co_name:
            starts = [code.co_firstlineno, *(each.starts_line for each in instructions)]
            lines: list[int] = list(
                itertools.accumulate(starts, lambda line, start: start or line)
            )[1:]
            self._originals[function] = keys, lines
        elif function in self._originals:
            original, lines = self._originals[function]
            at = max(range(len(original)), key=lambda index: _likeness(keys, at, original, index))
        else:
            lines, at = [code.co_firstlineno], 0
        return CallSite(code.co_filename, lines[at], code.co_name)


def _key(instruction: Any) -> object:
    """Jumps have moved, so of the arguments only names count."""
    return instruction.opname, instruction.argval if isinstance(instruction.argval, str) else None


def _likeness(copy: Sequence[object], at: int, original: Sequence[object], index: int) -> int:
    """The length over which the two agree around these places."""
    sides = zip(copy[at:], original[index:]), zip(copy[at::-1], original[index::-1])
    return sum(1 for side in sides for _ in itertools.takewhile(lambda two: two[0] == two[1], side))
