"""A pass or stage in C++ that takes long. One run cannot show that it is superlinear."""

from __future__ import annotations

import collections
from typing import Iterator, Sequence

from paddle_compile_hooks.known_stalls import ANY_START
from paddle_compile_hooks.records import STAGE_THAT_EXECUTES
from profiler.analysis import wording
from profiler.analysis.advice import remedy_for
from profiler.analysis.case import Accusation, Case
from profiler.analysis.detectors.slow import PADDLE_ADVICE
from profiler.analysis.detectors.slow_executor import ADVICE as EXECUTOR_ADVICE
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.samples import heaviest, seconds_in, tally
from profiler.analysis.stages import stage_in
from profiler.capture.model import Frame, Process, Sample, Span

MIN_SECONDS = 0.5
MIN_SHARE = 0.05

_OCCASIONS = {"executor": "before a first run", "predictor": "as the predictor starts"}


def detect(case: Case) -> Iterator[Accusation]:
    by_stage = collections.defaultdict(list)
    for sample in case.samples:
        stage = stage_in(sample.stack)
        if stage is not None:
            by_stage[stage].append(sample)
    for stage, samples in by_stage.items():
        if seconds_in(samples) >= max(MIN_SECONDS, MIN_SHARE * case.build.compile_seconds):
            yield Accusation(_finding(stage, samples, case.build.process), samples)


def _finding(stage: Frame, samples: Sequence[Sample], process: Process) -> Finding:
    spans = [span for span in process.spans if span.is_cpp and span.label == stage.function]
    phase = heaviest((sample.phase, sample.seconds) for sample in samples) or ""
    longest = max(spans, key=lambda span: span.seconds)
    title = f"{stage.function} takes long {_OCCASIONS.get(phase, 'in C++')}"
    return Finding(
        kind=SLOW,
        rule="first-run" if phase == "executor" else None,
        title=title if longest.finished else f"{stage.function} was still running in C++",
        phase=phase,
        seconds=seconds_in(samples),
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
    if inside.get("BuildInstruction"):
        facts.append(f"It started {wording.counted(int(inside['BuildInstruction']), 'executor')}.")
    if longest.detail.role == STAGE_THAT_EXECUTES:
        facts.append(
            "It also executes each op once; an estimate of that is left out, if there is one."
        )
    return " ".join(facts)


def _advice(name: str, phase: str, process: Process) -> str:
    if phase == "predictor":
        return remedy_for(process, name, ANY_START)
    return EXECUTOR_ADVICE if phase == "executor" else PADDLE_ADVICE
