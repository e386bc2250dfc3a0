"""The differential flame graph's data: one call tree, with each call's seconds in two runs."""

from __future__ import annotations

import collections
from typing import List, Tuple

from profiler.analysis.model import Build
from profiler.analysis.stacks.call_tree import label, stacks_of
from profiler.analysis.stacks.samples import tally
from profiler.compare.sites import code_of
from profiler.reports.escaping import one_line

MOST_CALLS = 5000

Row = Tuple[int, str, List[float]]  # the caller's row, a name, and seconds before and after


def differential_calls(before: Build, after: Build) -> list[Row]:
    """Returns the calls of compile time, callers first. It has no lines: an edit moves them."""
    rows: list[Row] = [(0, "compile time", [0.0, 0.0])]
    callees: dict[int, dict[str, int]] = collections.defaultdict(dict)
    for side, build in enumerate((before, after)):
        times = (each.seconds for each in build.ledger.compiling)
        for stack, seconds in tally(zip(stacks_of(build, build.ledger.compiling), times)).items():
            row = 0
            rows[row][2][side] += seconds
            for frame in stack:
                name = label(code_of(frame))
                if name not in callees[row]:
                    callees[row][name] = len(rows)
                    rows.append((row, name, [0.0, 0.0]))
                row = callees[row][name]
                rows[row][2][side] += seconds
    return _longest(rows)


def _longest(rows: list[Row]) -> list[Row]:
    # No call is longer than its caller, and the sort is stable: a kept call's caller is kept.
    kept = sorted(sorted(range(len(rows)), key=lambda row: -max(rows[row][2]))[:MOST_CALLS])
    numbers = {row: number for number, row in enumerate(kept)}
    return [
        (numbers[caller], one_line(name), [round(side, 6) for side in seconds])
        for caller, name, seconds in map(rows.__getitem__, kept)
    ]
