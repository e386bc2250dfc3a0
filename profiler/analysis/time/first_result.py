"""When a job gave its first result, which ends its start."""

from __future__ import annotations

from typing import Sequence

from paddle_compile_hooks.shared.records import BACKWARD, EXPORT, STEP
from profiler.analysis.stacks import activities
from profiler.analysis.time.intervals import merged, seconds_in, without
from profiler.capture.model import Process, Sample

BETWEEN_CALLS_SECONDS = 0.05  # less than this outside a model is still the same call of it
LAST_SAMPLES_SECONDS = 1.0  # a killed job's may be lost


def first_result(process: Process, samples: Sequence[Sample]) -> float | None:
    """The end of a step, or else of a backward pass, or else of a dynamic model's call."""
    called = _first_model_call(process, samples)
    seen = merged([*(sample[:2] for sample in samples), *process.pauses])
    for kind in filter(process.results.__contains__, (STEP, BACKWARD)):
        start, end = process.results[kind]
        unseen = seconds_in(without([(called or start, start)], seen))
        if called is None or unseen <= max(1.0, (start - called) / 2):
            return end
    return called


def _first_model_call(process: Process, samples: Sequence[Sample]) -> float | None:
    """When it returned. A call in which the job dies, or that only builds ops, gives no result."""
    exports = merged((span.start, span.end) for span in process.spans if span.detail.role == EXPORT)
    calls = without((s[:2] for s in samples if activities.calls_a_model(s.stack)), exports)
    calls += [call[:2] for call in process.traced_calls]
    joined = merged((start, end + BETWEEN_CALLS_SECONDS) for start, end in calls)
    if not joined or any(op.span is None for op in process.ops):
        return None
    end = joined[0][1] - BETWEEN_CALLS_SECONDS
    ended_well = process.complete and process.error is None
    return min(end, process.end) if ended_well or end + LAST_SAMPLES_SECONDS < process.end else None
