"""A pass or stage in C++ that takes long. One run cannot show that it is superlinear."""

from __future__ import annotations

from typing import Iterator, Sequence

from paddle_compile_hooks.shared.origins import NATIVE
from paddle_compile_hooks.shared.records import STAGE_THAT_EXECUTES
from profiler.analysis import wording
from profiler.analysis.detectors import thresholds
from profiler.analysis.detectors.advice import EXECUTOR_ADVICE, SCALE_ADVICE, predictor_advice
from profiler.analysis.detectors.case import Case, Precedence, detector
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.paddle_facts import EXECUTOR_STAGE
from profiler.analysis.stacks.samples import grouped, heaviest, tally
from profiler.analysis.time.slices import Phase, Slice
from profiler.capture.model import CPP, Frame, Process, Span

_OCCASIONS = {Phase.EXECUTOR: "before a first run", Phase.PREDICTOR: "as the predictor starts"}


@detector(Precedence.TIMED)
def detect(case: Case) -> Iterator[Finding]:
    compiling = (each for each in case.unclaimed if each.is_compile_time)
    by_name = grouped(compiling, lambda each: each.stage.label if each.stage else None)
    for name, slices in by_name.items():
        if name is not None and case.matters(slices, thresholds.STAGE):
            yield stage_finding(Frame(CPP, 0, name, NATIVE), slices, case.process)


def stage_finding(stage: Frame, slices: Sequence[Slice], process: Process) -> Finding:
    spans = list({each.stage.id: each.stage for each in slices if each.stage}.values())
    phase = heaviest((Phase.of(each.span), each.seconds) for each in slices) or Phase.CONSTRUCT
    longest = max(spans, key=lambda span: span.seconds)
    title = f"{stage.function} takes long {_OCCASIONS.get(phase, 'in C++')}"
    return Finding(
        kind=SLOW,
        rule="first-run" if phase is Phase.EXECUTOR else None,
        title=title if longest.finished else f"{stage.function} was still running in C++",
        slices=slices,
        count=len(spans),
        culprit=stage,
        user_site=longest.site,
        evidence=_evidence(spans, longest),
        advice=_advice(stage.function, phase, slices, process),
    )


def _evidence(spans: Sequence[Span], longest: Span) -> str:
    calls = wording.counted(len(spans), "call")
    facts = [
        f"Timed inside Paddle's C++: {calls}, the longest {wording.duration(longest.seconds)}."
    ]
    inside = tally((name, calls) for span in spans for name, calls, _ in span.detail.inside)
    if inside.get(EXECUTOR_STAGE):
        facts.append(f"It started {wording.counted(int(inside[EXECUTOR_STAGE]), 'executor')}.")
    if longest.detail.role == STAGE_THAT_EXECUTES:
        facts.append(
            "It also executes each op once; an estimate of that is left out, if there is one."
        )
    return " ".join(facts)


def _advice(name: str, phase: Phase, slices: Sequence[Slice], process: Process) -> str:
    if phase is Phase.PREDICTOR:
        return predictor_advice(slices, process, name)
    return EXECUTOR_ADVICE if phase is Phase.EXECUTOR else SCALE_ADVICE
