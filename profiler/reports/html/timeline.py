"""The timeline's data: phase, op count and memory in equal slots of compile time."""

from __future__ import annotations

from bisect import bisect_right
from typing import Any

from profiler.analysis.model import Build
from profiler.analysis.time.intervals import Stopwatch
from profiler.reports.escaping import one_line


def timeline_data(build: Build, clock: Stopwatch, slots: int) -> dict[str, Any] | None:
    """`phases` and `stages` have an entry for each slot; `ops` and `memory` for each edge."""
    if not clock.total:
        return None
    step = clock.total / slots
    edges = [clock.instant(slot * step)[0] for slot in range(slots + 1)]
    starts = sorted(op.start for op in build.ops)
    times = [time for time, _ in build.process.memory]
    sizes = [None, *(size for _, size in build.process.memory)]
    middles = [build.ledger.compiling[clock.instant((n + 0.5) * step)[1]] for n in range(slots)]
    stages = [each.stage for each in middles]
    return {
        "seconds": clock.total,
        "phases": [one_line(each.phase_name) for each in middles],
        "stages": [span and one_line(span.label) for span in stages] if any(stages) else None,
        "ops": [bisect_right(starts, edge) for edge in edges] if starts else None,
        "memory": [sizes[bisect_right(times, edge)] for edge in edges] if times else None,
    }
