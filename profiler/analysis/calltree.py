"""Stack samples as a tree of calls, with the phases at its root."""

from __future__ import annotations

from functools import lru_cache
from typing import Iterable, Iterator, NamedTuple

from paddle_compile_hooks.origins import LIBRARY, PADDLE, USER
from profiler.analysis.findings import Finding
from profiler.analysis.model import PHASES, Build, Profile
from profiler.analysis.samples import function_of, tally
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
            folded = (Frame("", 0, phase, PHASE), *without_decorators(stack))
            index = seen[phase, stack] = stacks.setdefault(folded, len(stacks))
        intervals.append(Interval(start, end, index))
    return History(list(stacks), intervals)


def call_tree(
    past: History, findings: Iterable[Finding] = (), name: str = "compile time"
) -> CallTree:
    """Merges the stacks.

    The user's code gets a node for each line, and other code one for each function. The lines of
    a finding's loop get a node of their own, whose frame is the finding's culprit.
    """
    loops = {line: finding.culprit for finding in findings for line in _blamed_lines(finding, past)}

    @lru_cache(maxsize=None)
    def merged(frame: Frame) -> Frame:
        return loops.get(frame) or (frame if frame.origin == USER else frame._replace(line=0))

    root = Call(Frame("", 0, name, GROUP))
    leaves = []
    for stack, seconds in zip(past.stacks, past.totals()):
        call = root
        call.seconds += seconds
        for frame in map(merged, stack):
            child = call.children.get(frame)
            if child is None:
                child = call.children[frame] = Call(frame, call)
            call = child
            call.seconds += seconds
        leaves.append(call)
    # Not as first seen: `minimize` begins before the backward pass that it calls.
    order = {phase: index for index, phase in enumerate(PHASES)}
    phases = sorted(root.children, key=lambda frame: order.get(frame.function, len(order)))
    root.children = {frame: root.children[frame] for frame in phases}
    return CallTree(root, leaves)


def without_decorators(stack: Stack) -> Stack:
    return tuple(filter(_is_shown, stack))


def label(frame: Frame) -> str:
    """A frame's name in a flame graph."""
    if not frame.file:
        return frame.function
    line = f":{frame.line}" if frame.line else ""
    return f"{frame.function} ({frame.file}{line})"


def timed_findings(profile: Profile, build: Build) -> dict[int, Finding]:
    """The findings that cost this build time, by their number in the report."""
    return {
        number: finding
        for number, finding in enumerate(profile.findings, 1)
        if finding.seconds and (not finding.processes or build.label in finding.processes)
    }


def stacks_of(finding: Finding, build: Build, past: History) -> dict[int, float]:
    """The finding's seconds in each stack. Empty but for the process that its figures are of.

    They never add up to more than the finding's own, which may have been timed and not sampled.
    """
    if finding.processes and finding.processes[0] != build.label:
        return {}
    starts = finding.sample_starts.intersection(sample.start for sample in build.samples)
    seconds = tally((stack, end - start) for start, end, stack in past.intervals if start in starts)
    sampled = sum(seconds.values())
    if not sampled or not finding.seconds:
        return {}
    scale = min(finding.seconds / sampled, 1)
    return {stack: spent * scale for stack, spent in seconds.items()}


def _blamed_lines(finding: Finding, past: History) -> list[Frame]:
    """Those of the culprit's function at which the finding's time was spent."""
    culprit = finding.culprit
    if culprit is None:
        return []
    lines = {culprit.line, *(line.number for line in finding.source if line.seconds)}
    for stack in {stack for start, _, stack in past.intervals if start in finding.sample_starts}:
        calls = [
            frame for frame in past.stacks[stack] if function_of(frame) == function_of(culprit)
        ]
        lines.update(frame.line for frame in calls[-1:])
    return [culprit._replace(line=line) for line in lines]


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
