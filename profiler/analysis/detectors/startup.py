"""The job's own work before its first result: the first step, and the script's lines."""

from __future__ import annotations

from typing import Iterator, Sequence

from paddle_compile_hooks.shared.origins import USER
from profiler.analysis import wording
from profiler.analysis.detectors.advice import is_in_paddlex
from profiler.analysis.detectors.case import Case, Precedence, Threshold, detector
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.stacks.activities import awaited_in
from profiler.analysis.stacks.samples import dominant_frame, heaviest, innermost, user_site_in
from profiler.analysis.time.intervals import cut, merged, seconds_in
from profiler.analysis.time.slices import Activity, Slice
from profiler.capture.model import Predictor, Process

FIRST_STEP = Threshold(1.5, 0.25, of_start=True)
OWN_WORK = Threshold(3, 0.25, of_start=True)

WARM_SHARE = 0.5  # a second one that takes less than this of the first has been spared something

INPUT_ADVICE = (
    "Its time follows the size of the input: scale that down, or use a smaller batch or model."
)
ONLY_ONE_ADVICE = (
    "Let the job run a second one. If that is quick, only the first is slow: in a service, run one "
    "as it starts, to warm it up. If not, use a smaller input, batch or model."
)
PICTURE_ADVICE = (
    'In PaddleOCR, pass `text_det_limit_type="max"` and `text_det_limit_side_len=960`, which may '
    'lose small text. Or choose a lighter model: `text_detection_model_name="PP-OCRv6_small_det"` '
    "(`tiny` is lighter still; before PP-OCRv6 they are called `mobile`)."
)
WARM_UP_ADVICE = (
    "If the second had as large an input, only the first one is slow: in a service, run one as it "
    "starts, to warm it up. If not, make this input smaller."
)

OWN_WORK_ADVICE = {
    Activity.SCRIPT: "Make this line do less, or move it to after the first result.",
    Activity.DATA: "Make this line do less, or prepare the data beforehand.",
    Activity.LOADING: "Keep the checkpoint on a local disk, and load only what is needed of it.",
}


@detector(Precedence.SAMPLED)
def detect_first_step(case: Case) -> Iterator[Finding]:
    slices = [s for s in case.unclaimed if s.activity is Activity.EXECUTING and s.is_before_result]
    startup, process = case.build.startup, case.process
    if startup is None or not case.matters(slices, FIRST_STEP):
        return
    predictor = _busiest_predictor(process, slices)
    if predictor is None:
        what, site = "The first step", user_site_in(slices)
        shapes, first, second = process.input_shapes, seconds_in(slices), startup.next_seconds
    else:
        what = f"The first prediction of {wording.model_name(predictor)}"
        site, shapes, times = predictor.run_site, predictor.shapes, predictor.run_seconds
        first, second = (times[0], times[1]) if times[1:] else (0, None)
    is_warm_up = second is not None and second < WARM_SHARE * first
    is_detector = "_det" in what and is_in_paddlex(slices)
    advice = PICTURE_ADVICE if is_detector else ONLY_ONE_ADVICE if second is None else INPUT_ADVICE
    facts = []
    if shapes:
        facts.append(f"The input has the shape {wording.shapes(shapes)}.")
    if second is not None:
        alike = "only " if is_warm_up else ""
        facts.append(f"The second one took {alike}{wording.duration(second)}.")
    yield Finding(
        kind=SLOW,
        rule="first-step",
        title=f"{what} {'takes long' if startup.has_result else 'was still running'}",
        slices=slices,
        culprit=site,
        evidence=" ".join(facts),
        advice=WARM_UP_ADVICE if is_warm_up else advice,
    )


def _busiest_predictor(process: Process, slices: Sequence[Slice]) -> Predictor | None:
    """Returns the predictor whose first run has most of this time, if it is spent predicting."""
    times = merged(each[:2] for each in slices)

    def seconds_of(predictor: Predictor) -> float:
        first = predictor.first_run(process.end)
        return seconds_in(cut(first, times)) if first else 0

    predicting = sum(seconds_in(cut(each, times)) for each in merged(process.predictions))
    return max(process.predictors, key=seconds_of) if predicting > seconds_in(times) / 2 else None


@detector(Precedence.SAMPLED)
def detect_own_work(case: Case) -> Iterator[Finding]:
    if case.build.is_without_a_model:
        return
    for activity, advice in OWN_WORK_ADVICE.items():
        early = (s for s in case.unclaimed if s.activity is activity and s.is_before_result)
        blamed = ((innermost(each.stack, USER), each) for each in early)
        for culprit, slices in case.by_function(blamed, OWN_WORK):
            evidence = f"It counts as “{heaviest((s.part_name(()), s.seconds) for s in slices)}”."
            awaited = heaviest((awaited_in(each.stack), each.seconds) for each in slices)
            callee = dominant_frame(slices)
            if callee is not None and callee.origin != USER:
                evidence += f" Its largest part is in {callee}."
            yield Finding(
                kind=SLOW,
                title=f"{wording.name_of(culprit)} takes long before the first result",
                slices=slices,
                culprit=culprit,
                evidence=evidence,
                advice=awaited.advice if awaited and activity is Activity.SCRIPT else advice,
            )
