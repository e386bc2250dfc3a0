"""The flame graph's data: the call tree, and each call's own time by slot and by finding."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Mapping

from profiler.analysis.calltree import Call, History, call_tree, history, label, stacks_of
from profiler.analysis.findings import Finding
from profiler.analysis.model import Build
from profiler.analysis.samples import function_of, tally
from profiler.capture.model import Frame
from profiler.reports.escaping import one_line
from profiler.reports.html.packing import microseconds, numbering, pack
from profiler.reports.html.timeline import CompileClock

MOST_SLOTS = 1000


def stack_data(
    build: Build, findings: Mapping[int, Finding], clock: CompileClock, calls: int, samples: int
) -> tuple[dict[str, Any], int]:
    """The data, within so many calls and samples, and the number of calls left out."""
    past = history(build)
    root, leaves = call_tree(past, findings.values())
    every = list(root.walk())
    # No call is longer than its caller, and the sort is stable: a kept call's caller is kept.
    longest = set(sorted(every, key=lambda call: -call.seconds)[:calls])
    numbers = {call: number for number, call in enumerate(filter(longest.__contains__, every))}
    owners = [_nearest(leaf, numbers) for leaf in leaves]

    slots = MOST_SLOTS
    cells = _cells(past, owners, clock, slots)
    while len(cells) > samples and slots > 1:
        slots //= 2
        cells = _cells(past, owners, clock, slots)

    frames = numbering()
    call_frames = pack(frames[call.frame] for call in numbers)
    followed = {}
    for number, finding in findings.items():
        own = tally(
            (owners[stack], time) for stack, time in stacks_of(finding, build, past).items()
        )
        if own:
            followed[number] = _finding_data(finding, own, frames)

    blamed = defaultdict(list)
    for number, finding in findings.items():
        blamed[finding.culprit].append(number)
    return {
        "slots": slots,
        "callers": pack(numbers[call.parent or root] for call in numbers),
        "calls": call_frames,
        "frames": [(one_line(label(f)), f.origin, blamed.get(f, ())) for f in frames],
        "cells": pack(n for cell, time in cells.items() for n in (*cell, microseconds(time))),
        "findings": followed,
    }, len(every) - len(numbers)


def _finding_data(
    finding: Finding, own: dict[int, float], frames: dict[Frame, int]
) -> dict[str, Any]:
    """`tops` are the frames of the culprit's function, at which the stacks are merged."""
    culprit = finding.culprit and function_of(finding.culprit)
    return {
        "seconds": finding.seconds,
        "tops": [number for frame, number in frames.items() if function_of(frame) == culprit],
        "times": pack(n for call, time in own.items() for n in (call, microseconds(time))),
    }


def _nearest(call: Call, numbers: dict[Call, int]) -> int:
    while call.parent and call not in numbers:
        call = call.parent
    return numbers[call]


def _cells(
    past: History, owners: list[int], clock: CompileClock, slots: int
) -> dict[tuple[int, int], float]:
    """Seconds by slot and call."""
    cells: dict[tuple[int, int], float] = defaultdict(float)
    if not clock.total:
        return cells
    step = clock.total / slots
    for start, end, stack in past.intervals:
        start, end = clock.reading(start), clock.reading(end)
        for slot in range(int(start / step), min(int(end / step) + 1, slots)):
            cells[slot, owners[stack]] += min(end, (slot + 1) * step) - max(start, slot * step)
    return cells
