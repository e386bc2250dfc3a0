"""The order in which the detectors run."""

from __future__ import annotations

from profiler.analysis.detectors import (
    broken_graphs,
    executor_recompiles,
    exports,
    garbage_collection,
    hazards,
    loop_nest,
    own_work,
    predictors,
    reconversions,
    rescan,
    slow,
    slow_executor,
    slow_stages,
    small_pieces,
    trace_recompiles,
    trend,
    unrolled,
    unsampled,
    waiting,
    weight_init,
)

# In order of the strength of their evidence: each sees only the slices that those before it left.
DETECTORS = (
    unrolled.detect_endless,
    hazards.detect,
    waiting.detect,
    garbage_collection.detect,
    weight_init.detect,
    exports.detect,
    executor_recompiles.detect,
    executor_recompiles.detect_equal_programs,
    trace_recompiles.detect,
    reconversions.detect,
    predictors.detect_repeats,
    rescan.detect,
    loop_nest.detect,
    trend.detect,
    unrolled.detect,
    broken_graphs.detect,
    slow_stages.detect,
    slow_executor.detect,
    predictors.detect_slow,
    slow.detect,
    small_pieces.detect,
    unsampled.detect,
    own_work.detect,
)
