"""A clock that stands still while the job waits for a free core."""

from __future__ import annotations

import bisect

from profiler.capture.model import Process


def cpu_seconds(process: Process, start: float, end: float) -> float:
    """Sleeping and waiting for a disk still count, since an idle machine would not save them."""
    waited = _waited_by(process, end) - _waited_by(process, start) if process.waiting else 0
    return max(end - start - waited, 0.0)  # the kernel adds a wait to its total as the wait ends


def _waited_by(process: Process, instant: float) -> float:
    """The running total is taken to rise evenly between two readings."""
    totals = process.waiting
    index = bisect.bisect(totals, (instant,))
    if not 0 < index < len(totals):
        return totals[-1 if index else 0][1]
    (earlier, before), (later, after) = totals[index - 1], totals[index]
    return before + (after - before) * (instant - earlier) / (later - earlier)
