"""Shares the page's room among the processes, and says what did not fit."""

from __future__ import annotations

from typing import Any, NamedTuple

from profiler.analysis.model import Build, Profile
from profiler.analysis.time.intervals import Stopwatch
from profiler.analysis.wording import counted
from profiler.reports.html.flame_data import stack_data
from profiler.reports.html.ops import op_graph_data
from profiler.reports.html.timeline import timeline_data

# For the whole page. Together they keep it under 5 MB.
MOST_PROCESSES = 8
MOST_OPS = 120_000
MOST_OPERAND_CHARACTERS = 900_000
MOST_CALLS = 12_000
MOST_SAMPLES = 80_000
MOST_TABLE_ROWS = 400


class View(NamedTuple):
    """What the page holds of one process."""

    build: Build
    rows: int  # of each table
    data: dict[str, Any]  # for the scripts

    @property
    def followed(self) -> list[int]:
        """The numbers of the findings that its flame graph can show."""
        return list(self.data["stacks"]["findings"])


def choose_views(profile: Profile) -> tuple[list[View], list[str]]:
    """The slowest processes' views, the slowest first, and a sentence for each thing left out."""
    builds = sorted(profile.builds, key=lambda build: -build.compile_seconds)[:MOST_PROCESSES]
    left_out = []
    if len(builds) < len(profile.builds):
        left_out.append(f"Only the {len(builds)} slowest processes can be opened here.")
    shown: list[View] = []
    room = MOST_OPS
    for build in builds:
        # Whole graphs of the slowest ranks are of more use than the beginning of every rank's.
        ops = min(len(build.ops), room) if not shown or len(build.ops) <= room else 0
        room -= ops
        view, missing = _view(build, ops, len(builds))
        shown.append(view)
        left_out += [f"{build.label}: {text}" if len(builds) > 1 else text for text in missing]
    return shown, left_out


def _view(build: Build, ops: int, parts: int) -> tuple[View, list[str]]:
    clock = Stopwatch(build.ledger.compiling)  # so that hours of training take no room
    stacks, calls_left_out = stack_data(build, clock, MOST_CALLS // parts, MOST_SAMPLES // parts)
    graph = op_graph_data(build.ops[:ops], build.edges, MOST_OPERAND_CHARACTERS // parts)
    rows = MOST_TABLE_ROWS // parts
    data = {
        "timeline": timeline_data(build, clock, stacks["slots"]),
        "stacks": stacks,
        "graph": graph,
    }

    missing = []
    if calls_left_out:
        missing.append(
            f"The flame graph counts the {counted(calls_left_out, 'shortest call')} in their "
            "callers; stacks.folded has them all."
        )
    if ops < len(build.ops):
        held = f"the first {ops:,} of" if ops else "none of its"
        missing.append(
            f"The op graph holds {held} {len(build.ops):,} ops; graph.graphml has them all."
        )
    if len(graph["operands"]) < ops:
        missing.append(
            f"Only the {counted(len(graph['operands']), 'costliest op')} show their operands and "
            "shapes; graph.graphml has every op's."
        )
    groups = (build.op_types, build.series, build.op_sites, build.op_scopes)
    longest = max(*map(len, groups), len(build.first_runs), len(build.passes))
    if longest > rows:
        missing.append(f"A table holds its {rows:,} costliest rows, of up to {longest:,}.")
    return View(build, rows, data), missing
