"""Stack samples as a tree of calls, with the phases at its root."""

from __future__ import annotations

from functools import lru_cache
from typing import Iterable, Iterator, NamedTuple

from paddle_compile_hooks.origins import LIBRARY, PADDLE, USER
from profiler.analysis.findings import Finding
from profiler.analysis.model import Build
from profiler.capture.model import Frame, Sample, Stack

PHASE = "phase"  # the origin of the frame that stands for a phase
GROUP = "group"  # and of one above the phases: a process, or everything

_WRAPPER_NAMES = {"__impl__", "_decorate_function", "_decorate_generator", "wrapper"}
_SHORTEST_GAP = 1e-6


class Interval(NamedTuple):
    start: float
    end: float
    stack: int  # an index into `History.stacks`


class History(NamedTuple):
    """All of a build's compile time, in order. Every stack begins with its phase."""

    stacks: list[Stack]
    intervals: list[Interval]

    def totals(self) -> list[float]:
        """The seconds of each stack."""
        seconds = [0.0] * len(self.stacks)
        for start, end, stack in self.intervals:
            seconds[stack] += end - start
        return seconds


class Call:
    """A node of the tree. Its seconds include its children's."""

    __slots__ = ("children", "frame", "parent", "seconds")

    def __init__(self, frame: Frame, parent: Call | None = None) -> None:
        self.frame = frame
        self.parent = parent
        self.seconds = 0.0
        self.children: dict[Frame, Call] = {}

    def walk(self) -> Iterator[Call]:
        """This call and all below it, parents first. Stacks may be too deep for recursion."""
        pending = [self]
        while pending:
            call = pending.pop()
            yield call
            pending.extend(reversed(list(call.children.values())))


class CallTree(NamedTuple):
    root: Call
    leaves: list[Call]  # where each stack of the history ends


def history(build: Build) -> History:
    """The samples without decorators. Time that no sample covers has only its phase as a stack."""
    stacks: dict[Stack, int] = {}
    seen: dict[tuple[str, Stack], int] = {}
    intervals = []
    for start, end, stack, phase in sorted([*build.samples, *_gaps(build)], key=lambda s: s.start):
        index = seen.get((phase, stack))
        if index is None:
            folded = (Frame("", 0, phase, PHASE), *filter(_is_shown, stack))
            index = seen[phase, stack] = stacks.setdefault(folded, len(stacks))
        intervals.append(Interval(start, end, index))
    return History(list(stacks), intervals)


def call_tree(past: History, name: str = "compile time") -> CallTree:
    """Merges the stacks. The user's code has a node for each line, other code for each function."""
    root = Call(Frame("", 0, name, GROUP))
    leaves = []
    for stack, seconds in zip(past.stacks, past.totals()):
        call = root
        call.seconds += seconds
        for frame in map(_merged, stack):
            child = call.children.get(frame)
            if child is None:
                child = call.children[frame] = Call(frame, call)
            call = child
            call.seconds += seconds
        leaves.append(call)
    return CallTree(root, leaves)


def label(frame: Frame) -> str:
    """A frame's name in a flame graph."""
    if not frame.file:
        return frame.function
    line = f":{frame.line}" if frame.line else ""
    return f"{frame.function} ({frame.file}{line})"


def blamed_frames(findings: Iterable[Finding], calls: Iterable[Call]) -> dict[Frame, list[int]]:
    """The frames of a tree that are culprits, each with the numbers of its findings, from 1."""
    frames = {call.frame for call in calls}
    blamed: dict[Frame, list[int]] = {}
    for number, finding in enumerate(findings, 1):
        if finding.culprit and finding.seconds:
            busy = {line.number for line in finding.source if line.seconds}
            for line in {finding.culprit.line, *busy}:
                frame = _merged(finding.culprit._replace(line=line))
                if frame in frames and number not in blamed.setdefault(frame, []):
                    blamed[frame].append(number)
    return blamed


def _gaps(build: Build) -> Iterator[Sample]:
    samples = sorted(build.samples, key=lambda sample: sample.start, reverse=True)
    covered = float("-inf")
    for start, end, phase in build.stretches:
        covered = max(covered, start)
        while samples and samples[-1].start < end:
            sample = samples.pop()
            if sample.start - covered > _SHORTEST_GAP:
                yield Sample(covered, sample.start, (), phase)
            covered = max(covered, sample.end)
        if end - covered > _SHORTEST_GAP:
            yield Sample(covered, end, (), phase)


@lru_cache(maxsize=1 << 16)
def _is_shown(frame: Frame) -> bool:
    """False for what only passes a call on: up to four such frames precede a Paddle function."""
    if frame.origin == PADDLE:
        # The operators of Variable and Value are also named `__impl__`, and they do real work.
        return frame.function not in _WRAPPER_NAMES or frame.file.endswith("math_op_patch.py")
    if frame.origin == LIBRARY:
        return not frame.file.startswith(("<decorator-gen-", "decorator.py", "decorator/"))
    return True


@lru_cache(maxsize=1 << 16)
def _merged(frame: Frame) -> Frame:
    return frame if frame.origin == USER else frame._replace(line=0)
