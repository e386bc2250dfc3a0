"""Tells apart the functions of one file that share a name, such as two classes' `apply`."""

from __future__ import annotations

import collections
import dis
from types import CodeType

from paddle_compile_hooks.shared.records import Namesake
from profiler.capture.symbols import COMPREHENSIONS
from profiler.sidecar.loops.sources import Nesting, nestings_in


def namesakes_in(path: str, file: str) -> list[Namesake]:
    """`file` is how the job names the file at `path`."""
    by_name: dict[str, list[Nesting]] = collections.defaultdict(list)
    for nesting in nestings_in(path):
        by_name[nesting[-1].co_name].append(nesting)
    found = []
    seen: collections.Counter[str] = collections.Counter()
    for name, nestings in by_name.items():
        for nesting in nestings if len(nestings) > 1 and name not in COMPREHENSIONS else ():
            code, qualified = nesting[-1], _qualified_name(nesting)
            seen[qualified] += 1
            if seen[qualified] > 1:  # a property's setter, or one of several lambdas
                qualified += f" ({seen[qualified]})"
            found.append(Namesake(file, name, qualified, code.co_firstlineno, _last_line(code)))
    return found


def _qualified_name(nesting: Nesting) -> str:
    return ".".join(code.co_name for code in nesting[1:] if code.co_name not in COMPREHENSIONS)


def _last_line(code: CodeType) -> int:
    inner = [_last_line(each) for each in code.co_consts if isinstance(each, CodeType)]
    return max([code.co_firstlineno, *inner, *(line or 0 for _, line in dis.findlinestarts(code))])
