"""Questions about a set of stack samples."""

from __future__ import annotations

import bisect
import collections
from typing import Hashable, Iterable, Sequence, TypeVar

from paddle_compile_hooks.origins import LIBRARY, PADDLE, TOOL, USER
from profiler.capture.model import Frame, Sample, Span, Stack

Key = TypeVar("Key", bound=Hashable)

DOMINANT_SHARE = 0.6
ACCESSOR_LINES = 2
# Of a variable or an op, in Paddle's framework.py. They have several lines, or call further.
GETTERS = frozenset({"name", "type", "shape", "dtype", "attr", "all_attrs", "input", "output"})


def function_of(frame: Frame) -> tuple[str, str]:
    return frame.file, frame.function


def unit_of(frame: Frame) -> Hashable:
    """What one finding covers: a function, or a single line of a script's top level."""
    return frame if frame.function == "<module>" else function_of(frame)


def seconds_in(samples: Iterable[Sample]) -> float:
    return sum(sample.end - sample.start for sample in samples)


def during(span: Span, samples: Sequence[Sample]) -> Sequence[Sample]:
    return samples[bisect.bisect(samples, (span.start,)) : bisect.bisect(samples, (span.end,))]


def tally(weighted: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    """The total for each key, the largest first."""
    totals: dict[Key, float] = collections.defaultdict(float)
    for key, weight in weighted:
        totals[key] += weight
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def heaviest(weighted: Iterable[tuple[Key, float]]) -> Key | None:
    return next(iter(tally(weighted)), None)


def without_our_frames(stack: Stack) -> Stack:
    return tuple([frame for frame in stack if frame.origin != TOOL])


def innermost(stack: Stack, *origins: str) -> Frame | None:
    return next((frame for frame in reversed(stack) if frame.origin in origins), None)


def user_site_in(samples: Iterable[Sample]) -> Frame | None:
    sites = ((innermost(sample.stack, USER), sample.seconds) for sample in samples)
    return heaviest((site, seconds) for site, seconds in sites if site is not None)


def is_import(stack: Stack) -> bool:
    """Importing a library is not compiling. A user's module may build a graph as it is imported."""
    for frame in reversed(stack):
        if frame.file.startswith("<frozen importlib"):
            return True
        if frame.origin == USER:
            return False
    return False


def owners(samples: Sequence[Sample]) -> list[Frame | None]:
    """For each sample, the frame whose own work it is.

    That is the innermost one but for the standard library's and for Paddle's accessors,
    since nobody would change those.
    """
    stacks = {id(sample.stack): sample.stack for sample in samples}
    lines = collections.defaultdict(set)
    for stack in stacks.values():
        for frame in stack:
            lines[function_of(frame)].add(frame.line)

    def owner(stack: Stack) -> Frame | None:
        own = [frame for frame in stack if frame.origin in (USER, PADDLE)]
        if not own:
            return innermost(stack, LIBRARY)
        for caller, callee in zip(own, own[1:]):
            if _is_getter(callee):
                return caller
        leaf = own[-1]
        is_accessor = leaf.origin == PADDLE and len(lines[function_of(leaf)]) <= ACCESSOR_LINES
        return own[-2] if is_accessor and len(own) > 1 else leaf

    found = {key: owner(stack) for key, stack in stacks.items()}
    return [found[id(sample.stack)] for sample in samples]


def dominant_frame(samples: Sequence[Sample]) -> Frame | None:
    """The busiest line of the deepest function that holds most of the time."""
    paths = [
        (_path_to(sample.stack, owner), sample.seconds)
        for sample, owner in zip(samples, owners(samples))
        if owner is not None
    ]
    needed = DOMINANT_SHARE * sum(seconds for _, seconds in paths)
    found, depth = None, 0
    while True:
        paths = [(path, seconds) for path, seconds in paths if len(path) > depth]
        function = heaviest((function_of(path[depth]), seconds) for path, seconds in paths)
        paths = [(path, seconds) for path, seconds in paths if function_of(path[depth]) == function]
        if not paths or (found is not None and sum(seconds for _, seconds in paths) < needed):
            return found
        line = heaviest((path[depth], seconds) for path, seconds in paths)
        if line is not None and (found is None or line.origin != LIBRARY):
            found = line
        depth += 1


def _is_getter(frame: Frame) -> bool:
    is_framework = frame.origin == PADDLE and frame.file.endswith("/framework.py")
    return is_framework and frame.function in GETTERS


def _path_to(stack: Stack, frame: Frame) -> Stack:
    return stack[: len(stack) - stack[::-1].index(frame)]
