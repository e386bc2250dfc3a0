"""A first step or prediction that itself computes for long."""

from __future__ import annotations

from typing import Iterator, Sequence

from profiler.analysis import wording
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import FIRST_STEP_RULE, SLOW, Finding
from profiler.analysis.stacks.samples import user_site_in
from profiler.analysis.time.intervals import cut, merged, seconds_in
from profiler.analysis.time.slices import Activity, Slice
from profiler.capture.model import Predictor, Process

WARM_SHARE = 0.5  # a second one that takes less than this of the first has been spared something

ADVICE = "Its time follows the size of the input: scale that down, or use a smaller batch or model."
WARM_UP_ADVICE = "Only the first one is so slow. In a service, run one as it starts, to warm it up."


def detect(case: Case) -> Iterator[Finding]:
    slices = [s for s in case.unclaimed if s.activity is Activity.EXECUTING and s.is_before_result]
    startup, process = case.build.startup, case.process
    if startup is None or not case.matters(slices, Threshold.FIRST_STEP):
        return
    predictor = _busiest(process, slices)
    if predictor is None:
        what, site = "The first step", user_site_in(slices)
        shapes, first, second = process.input_shapes, seconds_in(slices), startup.next_seconds
    else:
        what = f"The first prediction of {wording.model_name(predictor)}"
        site, shapes, times = predictor.run_site, predictor.shapes, predictor.run_seconds
        first, second = (times[0], times[1]) if times[1:] else (0, None)
    is_warm_up = second is not None and second < WARM_SHARE * first
    facts = ["This is computing, not compiling."]
    if shapes:
        facts.append(f"The input has the shape {wording.shapes(shapes)}.")
    if second is None:
        facts.append("No second one was seen.")
    else:
        alike = "only " if is_warm_up else ""
        facts.append(f"The second one took {alike}{wording.duration(second)}.")
    yield Finding(
        kind=SLOW,
        rule=FIRST_STEP_RULE,
        title=f"{what} {'computes for long' if startup.has_result else 'was still computing'}",
        slices=slices,
        culprit=site,
        user_site=site,
        evidence=" ".join(facts),
        advice=WARM_UP_ADVICE if is_warm_up else ADVICE,
    )


def _busiest(process: Process, slices: Sequence[Slice]) -> Predictor | None:
    """The predictor whose first run has the most of this time, if predictors have most of it."""
    times = merged(each[:2] for each in slices)

    def seconds_of(predictor: Predictor) -> float:
        first = predictor.first_run(process.end)
        return seconds_in(cut(first, times)) if first else 0

    predicting = sum(seconds_in(cut(each, times)) for each in merged(process.predictions))
    return max(process.predictors, key=seconds_of) if predicting > seconds_in(times) / 2 else None
