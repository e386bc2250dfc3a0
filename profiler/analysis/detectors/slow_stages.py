"""A pass or stage in C++ that takes long. One run cannot show that it is superlinear."""

from __future__ import annotations

from typing import Iterator, Sequence

from paddle_compile_hooks.shared.known_stalls import ANY_START
from paddle_compile_hooks.shared.origins import NATIVE
from paddle_compile_hooks.shared.records import STAGE_THAT_EXECUTES
from profiler.analysis import wording
from profiler.analysis.detectors.advice import EXECUTOR_ADVICE, SCALE_ADVICE, remedy_for
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import FIRST_RUN_RULE, SLOW, Finding
from profiler.analysis.paddle_facts import EXECUTOR_STAGE
from profiler.analysis.stacks.samples import grouped, heaviest, tally
from profiler.analysis.time.slices import Phase, Slice
from profiler.capture.model import CPP, Frame, Process, Span

_OCCASIONS = {Phase.EXECUTOR: "before a first run", Phase.PREDICTOR: "as the predictor starts"}


def detect(case: Case) -> Iterator[Finding]:
    compiling = (each for each in case.unclaimed if each.is_compile_time)
    for name, slices in grouped(
        compiling, lambda each: each.stage.label if each.stage else None
    ).items():
        if name is not None and case.matters(slices, Threshold.STAGE):
            yield stage_finding(Frame(CPP, 0, name, NATIVE), slices, case.process)


def stage_finding(stage: Frame, slices: Sequence[Slice], process: Process) -> Finding:
    spans = list({each.stage.id: each.stage for each in slices if each.stage}.values())
    phase = heaviest((Phase.of(each.span), each.seconds) for each in slices) or Phase.CONSTRUCT
    longest = max(spans, key=lambda span: span.seconds)
    title = f"{stage.function} takes long {_OCCASIONS.get(phase, 'in C++')}"
    return Finding(
        kind=SLOW,
        rule=FIRST_RUN_RULE if phase is Phase.EXECUTOR else None,
        title=title if longest.finished else f"{stage.function} was still running in C++",
        slices=slices,
        count=len(spans),
        culprit=stage,
        user_site=longest.site,
        evidence=_evidence(spans, longest),
        advice=_advice(stage.function, phase, process),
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


def _advice(name: str, phase: Phase, process: Process) -> str:
    if phase is Phase.PREDICTOR:
        return remedy_for(process, name, ANY_START)
    return EXECUTOR_ADVICE if phase is Phase.EXECUTOR else SCALE_ADVICE
