"""The detectors. Each is a module with `detect(case) -> Iterable[Accusation]`."""

from __future__ import annotations

from profiler.analysis.detectors import (
    executor_recompiles,
    hazards,
    loop_nest,
    predictors,
    reconversions,
    rescan,
    slow,
    slow_executor,
    slow_stages,
    trace_recompiles,
    trend,
)

# In order of the strength of their evidence: each sees only the samples that those before it left.
DETECTORS = (
    hazards.detect,
    executor_recompiles.detect,
    trace_recompiles.detect,
    reconversions.detect,
    predictors.detect_repeats,
    rescan.detect,
    loop_nest.detect,
    trend.detect,
    slow_stages.detect,
    slow_executor.detect,
    predictors.detect_slow,
    slow.detect,
)
