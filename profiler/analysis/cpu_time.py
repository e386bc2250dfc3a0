"""A clock that stands still while the job waits for a free core."""

from __future__ import annotations

import bisect
from typing import Sequence

from profiler.capture.model import Process


class CpuClock:
    """Sleeping and waiting for a disk still count, since an idle machine would not save them."""

    def __init__(self, process: Process) -> None:
        self._waited = process.waiting
        self._collected: list[tuple[float, float]] = []
        total = 0.0
        for start, end in process.collections:
            self._collected.append((start, total))
            total += self.seconds(start, end)
            self._collected.append((end, total))

    def seconds(self, start: float, end: float) -> float:
        return max(end - start - _rise(self._waited, start, end), 0.0)

    def own_seconds(self, start: float, end: float) -> float:
        """Less the collection of garbage, which lands on whatever line happens to run."""
        return max(self.seconds(start, end) - _rise(self._collected, start, end), 0.0)


def _rise(totals: Sequence[tuple[float, float]], start: float, end: float) -> float:
    return _total_at(totals, end) - _total_at(totals, start) if totals else 0.0


def _total_at(totals: Sequence[tuple[float, float]], instant: float) -> float:
    """A running total is taken to rise evenly between two readings."""
    index = bisect.bisect(totals, (instant,))
    if not 0 < index < len(totals):
        return totals[-1 if index else 0][1]
    (earlier, before), (later, after) = totals[index - 1], totals[index]
    return before + (after - before) * (instant - earlier) / (later - earlier)
