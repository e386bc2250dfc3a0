"""Questions about a set of stack samples."""

from __future__ import annotations

import collections
from typing import Callable, Hashable, Iterable, Sequence, TypeVar

from paddle_compile_hooks.shared.origins import LIBRARY, PADDLE, TOOL, USER
from profiler.analysis.paddle_facts import GETTER
from profiler.analysis.time.intervals import seconds_in
from profiler.analysis.time.slices import Slice
from profiler.capture.model import Frame, Stack

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

DOMINANT_SHARE = 0.6
STEP_SHARE = 0.3
UNBROKEN_SHARE = 0.9
ACCESSOR_LINES = 2


def function_of(frame: Frame) -> tuple[str, str]:
    return frame.file, frame.qualified_name or frame.function


def unit_of(frame: Frame) -> Hashable:
    """Returns what one finding covers: a function, or one line of a script's top level."""
    return frame if frame.function == "<module>" else function_of(frame)


def tally(weighted: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    """Returns the total for each key, the largest first."""
    totals: dict[Key, float] = collections.defaultdict(float)
    for key, weight in weighted:
        totals[key] += weight
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Returns the items of each key. A key that has none gives an empty list."""
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def heaviest(weighted: Iterable[tuple[Key, float]]) -> Key | None:
    return next(iter(tally(weighted)), None)


def without_our_frames(stack: Stack) -> Stack:
    return tuple([frame for frame in stack if frame.origin != TOOL])


def innermost(stack: Stack, *origins: str) -> Frame | None:
    return next((frame for frame in reversed(stack) if frame.origin in origins), None)


def user_site_in(samples: Iterable[Slice]) -> Frame | None:
    sites = ((innermost(sample.stack, USER), sample.seconds) for sample in samples)
    return heaviest((site, seconds) for site, seconds in sites if site is not None)


def is_import(stack: Stack) -> bool:
    """Returns whether a library is being imported. A module of the user's is the user's work."""
    for frame in reversed(stack):
        if frame.file.startswith("<frozen importlib"):
            return True
        if frame.origin == USER:
            return False
    return False


def owners(samples: Sequence[Slice]) -> list[Frame | None]:
    """Returns for each sample the frame whose own work it is.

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


def dominant_frame(samples: Sequence[Slice]) -> Frame | None:
    """Returns the busiest line of the deepest function that holds most of the time.

    Where the user's code only calls one long step after another, that is in the longest step.
    """
    paths = [
        sample._replace(stack=_path_to(sample.stack, owner))
        for sample, owner in zip(samples, owners(samples))
        if owner is not None
    ]
    needed = DOMINANT_SHARE * seconds_in(paths)
    found, depth = None, 0
    while True:
        deeper = [path for path in paths if len(path.stack) > depth]
        function = heaviest((function_of(path.stack[depth]), path.seconds) for path in deeper)
        inside = [path for path in deeper if function_of(path.stack[depth]) == function]
        if not inside:
            return found
        if found is not None and seconds_in(inside) < needed:
            own_seconds = seconds_in(paths) - seconds_in(deeper)
            if found.origin != USER or not _is_step(inside, paths, own_seconds):
                return found
            needed = DOMINANT_SHARE * seconds_in(inside)
        line = heaviest((path.stack[depth], path.seconds) for path in inside)
        if line is not None and (found is None or line.origin != LIBRARY):
            found = line
        paths, depth = inside, depth + 1


def _is_step(callee: Sequence[Slice], caller: Sequence[Slice], own_seconds: float) -> bool:
    """Returns whether a callee ran in one long piece, and not in turns as in a loop."""
    seconds = seconds_in(callee)
    meanwhile = (s for s in caller if callee[0].start <= s.start <= callee[-1].start)
    is_long = seconds >= max(STEP_SHARE * seconds_in(caller), own_seconds)
    return is_long and seconds >= UNBROKEN_SHARE * seconds_in(meanwhile)


def _is_getter(frame: Frame) -> bool:
    return frame.origin == PADDLE and bool(GETTER.search(f"{frame.file}:{frame.function}"))


def _path_to(stack: Stack, frame: Frame) -> Stack:
    return stack[: len(stack) - stack[::-1].index(frame)]
