"""Splits the compile time of several runs among the same sites: code that a person would change."""

from __future__ import annotations

import collections
import functools
import re
from typing import Iterator, NamedTuple, Sequence

from paddle_compile_hooks.shared.origins import CONVERTED, NATIVE, PADDLE, USER
from profiler.analysis.findings import Finding
from profiler.analysis.model import Build
from profiler.analysis.stacks.samples import dominant_frame, function_of, heaviest, innermost, tally
from profiler.analysis.time.intervals import seconds_in
from profiler.analysis.time.slices import Activity, Phase, Slice
from profiler.analysis.time.waits import cpu_seconds
from profiler.capture.model import CPP, Frame, Stack
from profiler.capture.symbols import CELL

MIN_PAUSE_SECONDS = 0.05
MIN_PAUSE_SHARE = 0.05
HELD_SHARE = 0.8

# What differs between two runs of one code: a cell's number, and a converted file's random end.
_OF_ONE_RUN = re.compile(rf"^({CELL})\[.*|^({CONVERTED}.+)\w{{8}}\.py$")


class Site(NamedTuple):
    frame: Frame
    is_executor: bool = False  # it stands for `Executor.run`, whichever of its lines ran

    @property
    def name(self) -> str:
        function = self.frame.qualified_name or self.frame.function
        return "Executor.run" if self.is_executor else function

    @property
    def place(self) -> str:
        return self.frame.place

    def __str__(self) -> str:
        return f"{self.name} ({self.place})"


@functools.lru_cache(maxsize=1 << 16)
def code_of(frame: Frame) -> Frame:
    """The frame's function, under a name that it has in any run, wherever an edit has moved it."""
    file = _OF_ONE_RUN.sub(lambda found: found[2] or "notebook", frame.file)
    return frame._replace(file=file, line=0)


def by_line(builds: Sequence[Build]) -> list[dict[Site, dict[Stack, float]]]:
    """The CPU time in each stack of each site, for runs of one source, the smallest first.

    Each pass or stage in C++ is a site. So is, in all runs, a loop that stands out in any.
    Other time goes to `Executor.run`, or to the user's line.
    """
    blamed: dict[Frame, Frame] = {}
    suspects = [_lines_of(*pair) for build in reversed(builds) for pair in _culprits(build)]
    for lines in [*suspects, *_pauses(builds[-1])]:
        site = next((blamed[line] for line in lines if line in blamed), lines[0])
        blamed = {**dict.fromkeys(lines, site), **blamed}

    def locate(stack: Stack) -> Frame | None:
        loop = next((blamed[frame] for frame in reversed(stack) if frame in blamed), None)
        return loop or innermost(stack, USER)

    executor = _executor_site(builds)
    splits: list[dict[Site, dict[Stack, float]]] = []
    for build in builds:
        split: dict[Site, dict[Stack, float]]
        process, split = build.process, collections.defaultdict(dict)
        sampled = []
        for each in build.ledger.compiling:
            seconds = cpu_seconds(process, each.start, each.end)
            timed = executor if each.phase is Phase.EXECUTOR else None
            timed = Site(Frame(CPP, 0, each.stage.label, NATIVE)) if each.stage else timed
            if timed:
                split[timed][()] = split[timed].get((), 0) + seconds
            elif each.activity is Activity.COMPILING:  # the collector's time lands on any line
                sampled.append((each.stack, seconds))
        for stack, seconds in tally(sampled).items():
            frame = locate(stack)
            if frame:
                split[Site(frame)][stack] = seconds
        splits.append(split)
    return splits


def by_function(builds: Sequence[Build]) -> list[dict[Site, float]]:
    """The time of each site, for runs whose source may have been edited between them.

    A site is a finding's function or one of the user's, less the sites that it calls.
    """
    shown = {code_of(each): each for build in builds for each, _ in reversed(_culprits(build))}

    def locate(stack: Stack) -> Frame | None:
        for frame in reversed(stack):
            if frame.origin == USER or code_of(frame) in shown:
                return shown.get(code_of(frame), code_of(frame))
        return None

    executor = _executor_site(builds)
    splits = []
    for build in builds:
        # The hooks have timed the executor, so it needs no samples.
        stacks = tally((s.stack, s.seconds) for s in build.samples if s.phase is not Phase.EXECUTOR)
        located = ((locate(stack), seconds) for stack, seconds in stacks.items())
        split = tally((Site(frame), seconds) for frame, seconds in located if frame)
        if executor:
            split[executor] = seconds_in(_in_executor(build))
        splits.append(split)
    return splits


def _in_executor(build: Build) -> list[Slice]:
    return [each for each in build.ledger.compiling if each.phase is Phase.EXECUTOR]


def _is_executors(finding: Finding) -> bool:
    return heaviest((each.phase, each.seconds) for each in finding.slices) is Phase.EXECUTOR


def _executor_site(builds: Sequence[Build]) -> Site | None:
    frame = next(filter(None, map(_executor_frame, reversed(builds))), None)
    return None if frame is None else Site(frame, is_executor=True)


def _executor_frame(build: Build) -> Frame | None:
    frames = [finding.culprit for finding in build.findings if _is_executors(finding)]
    frames.append(dominant_frame(_in_executor(build)))
    frames += [run.site for run in reversed(build.first_runs)]
    return next((frame for frame in frames if frame and frame.file != CPP), None)


def _culprits(build: Build) -> list[tuple[Frame, Finding]]:
    """Returns the findings that blame Python code outside the executor, each after its culprit."""
    timed = (each for each in build.findings if each.seconds and not _is_executors(each))
    return [(each.culprit, each) for each in timed if each.culprit and each.culprit.file != CPP]


def _lines_of(culprit: Frame, finding: Finding) -> list[Frame]:
    return [
        culprit,
        *(culprit._replace(line=each.number) for each in finding.source if each.seconds),
    ]


def _pauses(build: Build) -> Iterator[list[Frame]]:
    """The lines that ran while no op was built, for stalls that are too short to be findings."""
    pauses = collections.defaultdict(list)
    starts = collections.deque(op.start for op in build.ops)
    for sample in build.samples:
        while starts and starts[0] <= sample.start:
            starts.popleft()
        if sample.phase is not Phase.EXECUTOR and not sample.stage:
            pauses[len(starts), sample.phase].append(sample)
    shortest = max(MIN_PAUSE_SECONDS, MIN_PAUSE_SHARE * build.compile_seconds)
    for samples in pauses.values():
        lines = _holding_lines(samples) if seconds_in(samples) >= shortest else []
        if lines:
            yield lines


def _holding_lines(samples: Sequence[Slice]) -> list[Frame]:
    """The lines of the deepest function that one chain of calls stayed in, the busiest first.

    What a loop calls comes and goes, and from several lines. The loop's function stays.
    """
    needed = HELD_SHARE * seconds_in(samples)
    paths = [([f for f in s.stack if f.origin in (USER, PADDLE)], s.seconds) for s in samples]
    lines: list[Frame] = []
    while True:
        function = heaviest((function_of(path[0]), seconds) for path, seconds in paths if path)
        paths = [(path, s) for path, s in paths if path and function_of(path[0]) == function]
        if not paths or sum(seconds for _, seconds in paths) < needed:
            return lines
        lines = list(tally((path[0], seconds) for path, seconds in paths))
        paths = [(path[1:], seconds) for path, seconds in paths if path[0] == lines[0]]
