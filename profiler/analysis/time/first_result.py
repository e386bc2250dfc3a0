"""When a job gave its first result, which ends its start."""

from __future__ import annotations

from typing import Sequence

from paddle_compile_hooks.shared.records import BACKWARD, EXPORT, PREDICTION, RUN, STEP
from profiler.analysis.stacks import activities
from profiler.analysis.time.intervals import Interval, cut, merged, seconds_in, without
from profiler.analysis.time.slices import WORKER, Phase
from profiler.capture.model import Process, Sample

BETWEEN_CALLS_SECONDS = 0.05  # less than this outside a model is still the same call of it
BETWEEN_WORKER_CALLS_SECONDS = 1.0  # a busy worker's samples are often torn or missing
LAST_SAMPLES_SECONDS = 1.0  # a killed job's may be lost
SAME_ANSWER_SECONDS = 1.0  # a predictor that follows so soon takes part, whatever came between
LONG_SECONDS, LONG_STEPS = 1.0, 10  # a gap between two steps is long if it passes both
LONGEST_PAUSE_SECONDS = 20  # between two stages of one answer


def first_result(
    process: Process, samples: Sequence[Sample], idle: Sequence[Interval]
) -> float | None:
    """Returns the end of a step or a first answer, else of a backward pass or a model's call."""
    called = _first_model_call(process, samples)
    seen = merged([*(sample[:2] for sample in samples), *process.pauses])
    results = [process.results[kind] for kind in (STEP, BACKWARD) if kind in process.results]
    predicted = process.results.get(PREDICTION)
    if predicted and (STEP not in process.results or predicted < process.results[STEP]):
        answered = _first_answer(process, idle)
        if answered is None:
            return None
        results = [(predicted[0], answered)]
    for start, end in results:
        unseen = seconds_in(without([(called or start, start)], seen))
        if called is None or unseen <= max(1.0, (start - called) / 2):
            return _after_calibrating(process, end)
    return called


def long_gaps(process: Process) -> list[Interval]:
    """Returns the times in which no step ended for far longer than a step takes."""
    steps, first = process.steps, process.results.get(STEP)
    if first is None or (steps is None and process.predictors):
        return []
    if steps is None:
        gaps, usual = [(first[1], process.end)], 0.0
    else:
        gaps = [*steps.longest, *([(steps.last_end, process.end)] if steps.is_counting else ())]
        usual = steps.median or steps.mean
    least = max(LONG_SECONDS, LONG_STEPS * usual)
    return sorted((start, end) for start, end in gaps if end - start >= least)


def _after_calibrating(process: Process, result: float) -> float:
    """Returns the result that follows a calibration's batches, or else the one given.

    Those train nothing, and are over sooner than the work between them and the next compiling.
    """
    phases = (Phase.of(span) for span in process.spans)
    if BACKWARD in process.results or {Phase.BACKWARD, Phase.OPTIMIZER}.intersection(phases):
        return result
    outcomes = [s for s in process.spans if s.finished and s.detail.role in (RUN, EXPORT)]
    for start, end in long_gaps(process):
        following = next((span for span in outcomes if start < span.start < end), None)
        if following and following.start - start > max(start - result, LONG_SECONDS):
            result = following.end
    return result


def next_result_seconds(process: Process, result_at: float | None) -> float | None:
    """Returns what the second step took, or the second runs of the first answer's predictors."""
    if result_at is None:
        return None
    stages = [
        p.run_seconds
        for p in process.predictors
        if p.first_runs and p.first_runs[0][1] <= result_at
    ]
    if stages:
        return sum(times[1] for times in stages) if all(times[1:] for times in stages) else None
    return process.steps and process.steps.second


def _first_answer(process: Process, idle: Sequence[Interval]) -> float | None:
    """Returns when each predictor that takes part has run, or None if the job ended first."""
    runs = [(p.first_run(process.end), p) for p in process.predictors]
    ordered = sorted(((run, p) for run, p in runs if run), key=lambda pair: pair[0])
    end, models = process.results[PREDICTION][1], set()
    next_answer = process.results.get(STEP, (process.end,))[0]
    for (start, until), predictor in ordered:
        making = cut((end, start), [predictor.making] if predictor.making else [])
        pause = start - end - seconds_in(making)
        is_later = start > next_answer or seconds_in(cut((end, start), idle)) > SAME_ANSWER_SECONDS
        if pause > (SAME_ANSWER_SECONDS if is_later else LONGEST_PAUSE_SECONDS):
            break
        if predictor.first_runs and predictor.model not in models:  # else it is a pool's spare
            end = max(end, until)
        elif not predictor.first_runs and (start, until) in process.predictions:
            return None
        models.add(predictor.model or "")
    return end


def _first_model_call(process: Process, samples: Sequence[Sample]) -> float | None:
    """Returns when a model's first call ended, unless the job died in it or only built ops."""
    exports = merged((span.start, span.end) for span in process.spans if span.detail.role == EXPORT)
    calls = without((s[:2] for s in samples if activities.calls_a_model(s.stack)), exports)
    calls += [call[:2] for call in process.traced_calls]
    if not calls or any(op.span is None for op in process.ops):
        return None
    first = min(start for start, _ in calls)
    is_workers = any(s.start <= first < s.end and WORKER in s.stack for s in samples)
    gap = BETWEEN_WORKER_CALLS_SECONDS if is_workers else BETWEEN_CALLS_SECONDS
    end = merged((start, end + gap) for start, end in calls)[0][1] - gap
    ended_well = process.complete and process.error is None
    return min(end, process.end) if ended_well or end + LAST_SAMPLES_SECONDS < process.end else None
