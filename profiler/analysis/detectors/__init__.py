"""The detectors. Each is a module with `detect(case) -> Iterable[Accusation]`."""

from __future__ import annotations

from profiler.analysis.detectors import (
    executor_recompiles,
    first_run,
    hazards,
    loop_nest,
    repeated_work,
    rescan,
    slow,
    trace_recompiles,
    trend,
)

# In order of the strength of their evidence: each sees only the samples that those before it left.
DETECTORS = (
    hazards.detect,
    executor_recompiles.detect,
    trace_recompiles.detect,
    repeated_work.detect,
    rescan.detect,
    loop_nest.detect,
    trend.detect,
    first_run.detect,
    slow.detect,
)
