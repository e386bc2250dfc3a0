"""The timeline's data: phase, op count and memory in equal slots of compile time."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate
from typing import Any, Sequence

from profiler.analysis.compile_time import innermost_spans
from profiler.analysis.model import Build, Stretch
from profiler.reports.escaping import one_line


class CompileClock:
    """A clock that stands still between stretches, so that hours of training take no room."""

    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self._stretches = stretches
        self._starts = [stretch.start for stretch in stretches]
        self._offsets = [0.0, *accumulate(end - start for start, end, _ in stretches)]
        self.total = self._offsets[-1]

    def reading(self, wall: float) -> float:
        index = bisect_right(self._starts, wall) - 1
        if index < 0:
            return 0.0
        return min(self._offsets[index] + wall - self._starts[index], self._offsets[index + 1])

    def instant(self, reading: float) -> tuple[float, str]:
        """The job's time and its phase when this clock read so."""
        index = min(bisect_right(self._offsets, reading), len(self._stretches)) - 1
        start, _, phase = self._stretches[index]
        return start + reading - self._offsets[index], phase


def timeline_data(build: Build, clock: CompileClock, slots: int) -> dict[str, Any] | None:
    """`phases` and `stages` have an entry for each slot; `ops` and `memory` for each edge."""
    if not clock.total:
        return None
    step = clock.total / slots
    edges = [clock.instant(slot * step)[0] for slot in range(slots + 1)]
    starts = sorted(op.start for op in build.ops)
    times = [time for time, _ in build.process.memory]
    sizes = [None, *(size for _, size in build.process.memory)]
    middles = [clock.instant((slot + 0.5) * step) for slot in range(slots)]
    pieces = innermost_spans([span for span in build.process.spans if span.is_cpp])
    stages = [pieces[bisect_right(pieces, (time,)) - 1].span for time, _ in middles]
    return {
        "seconds": clock.total,
        "phases": [one_line(phase) for _, phase in middles],
        "stages": [span and one_line(span.label) for span in stages] if any(stages) else None,
        "ops": [bisect_right(starts, edge) for edge in edges] if starts else None,
        "memory": [sizes[bisect_right(times, edge)] for edge in edges] if times else None,
    }
