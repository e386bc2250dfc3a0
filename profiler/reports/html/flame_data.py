"""The flame graph's data: the call tree, and each call's own time by slot."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from profiler.analysis.model import Build
from profiler.analysis.stacks.call_tree import Call, call_tree, label
from profiler.analysis.time.intervals import Stopwatch
from profiler.reports.escaping import one_line
from profiler.reports.html.packing import microseconds, numbering, pack

MOST_SLOTS = 1000


def stack_data(
    build: Build, clock: Stopwatch, calls: int, samples: int
) -> tuple[dict[str, Any], int]:
    """The data, within so many calls and samples, and the number of calls left out."""
    root, leaves = call_tree(build)
    every = list(root.walk())
    # No call is longer than its caller, and the sort is stable: a kept call's caller is kept.
    longest = set(sorted(every, key=lambda call: -call.seconds)[:calls])
    numbers = {call: number for number, call in enumerate(filter(longest.__contains__, every))}
    nearest = {leaf: _nearest(leaf, numbers) for leaf in set(leaves)}
    owners = [nearest[leaf] for leaf in leaves]

    slots = MOST_SLOTS
    cells = _cells(build, owners, clock, slots)
    while len(cells) > samples and slots > 1:
        slots //= 2
        cells = _cells(build, owners, clock, slots)

    frames = numbering()
    call_frames = pack(frames[call.frame, call.finding] for call in numbers)
    return {
        "slots": slots,
        "callers": pack(numbers[call.parent or root] for call in numbers),
        "calls": call_frames,
        "frames": [(one_line(label(frame)), frame.origin, finding) for frame, finding in frames],
        "cells": pack(n for cell, time in cells.items() for n in (*cell, microseconds(time))),
        "findings": {
            n: f.seconds for n, f in build.numbered.items() if f.seconds and f.is_compiling
        },
    }, len(every) - len(numbers)


def _nearest(call: Call, numbers: dict[Call, int]) -> int:
    while call.parent and call not in numbers:
        call = call.parent
    return numbers[call]


def _cells(
    build: Build, owners: list[int], clock: Stopwatch, slots: int
) -> dict[tuple[int, int], float]:
    """Seconds by slot and call."""
    cells: dict[tuple[int, int], float] = defaultdict(float)
    step = clock.total / slots
    for each, owner in zip(build.ledger.compiling, owners):
        start, end = clock.reading(each.start), clock.reading(each.end)
        for slot in range(int(start / step), min(int(end / step) + 1, slots)):
            cells[slot, owner] += min(end, (slot + 1) * step) - max(start, slot * step)
    return cells
