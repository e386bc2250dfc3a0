"""The detectors. Each is a module with `detect(case) -> Iterable[Accusation]`."""

from __future__ import annotations

from profiler.analysis.detectors import (
    executor_recompiles,
    hazards,
    loop_nest,
    reconversions,
    rescan,
    slow,
    slow_executor,
    trace_recompiles,
    trend,
)

# In order of the strength of their evidence: each sees only the samples that those before it left.
DETECTORS = (
    hazards.detect,
    executor_recompiles.detect,
    trace_recompiles.detect,
    reconversions.detect,
    rescan.detect,
    loop_nest.detect,
    trend.detect,
    slow_executor.detect,
    slow.detect,
)
