"""Time in which no op was built, and which nothing shows to be superlinear."""

from __future__ import annotations

import collections
from typing import Iterator

from paddle_compile_hooks.shared.origins import PADDLE, USER
from profiler.analysis import wording
from profiler.analysis.detectors.advice import SCALE_ADVICE
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import LONG_GAP_SECONDS, Threshold
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.stacks.samples import (
    dominant_frame,
    function_of,
    grouped,
    heaviest,
    innermost,
    unit_of,
)
from profiler.analysis.time.intervals import seconds_in
from profiler.analysis.time.slices import Phase, Slice
from profiler.capture.model import Frame, Stack

OWN_ADVICE = "This is the script's own work. Cache it, or move it out of the build."


def detect(case: Case) -> Iterator[Finding]:
    for group in grouped(_between_ops(case), lambda pair: unit_of(pair[0])).values():
        samples = sorted(sample for _, sample in group)
        culprit = heaviest((frame, sample.seconds) for frame, sample in group)
        if culprit is None or not case.matters(samples, Threshold.GAP):
            continue
        yield Finding(
            kind=SLOW,
            title=f"{wording.name_of(culprit)} takes a long time",
            slices=samples,
            culprit=culprit,
            evidence=_evidence(case, samples),
            advice=OWN_ADVICE if culprit.origin == USER else SCALE_ADVICE,
        )


def _evidence(case: Case, samples: list[Slice]) -> str:
    build, middle = case.build, samples[len(samples) // 2].start
    if build.process.attached:
        share = wording.share(seconds_in(samples), build.compile_seconds)
        return f"It held {share} of the samples."
    for op in build.ops[: case.ops_before(middle)][-1:]:
        if op.build_seconds > seconds_in(samples) / 2:
            return f"One {op.type} op took {wording.duration(op.build_seconds)} to build."
    return "No op was built in this time. Nothing in this run shows it to be superlinear."


def _between_ops(case: Case) -> Iterator[tuple[Frame, Slice]]:
    op_sites = {op.site for op in case.build.ops}
    gaps = collections.defaultdict(list)
    for sample in case.samples:
        is_timed = sample.phase in (Phase.EXECUTOR, Phase.PREDICTOR) and not case.process.attached
        if not (sample.stage or is_timed):
            gaps[case.ops_before(sample.start), sample.phase].append(sample)
    for samples in gaps.values():
        if seconds_in(samples) >= LONG_GAP_SECONDS:
            yield from _in_long_gap(samples)
            continue
        for sample in samples:
            frame = innermost(sample.stack, USER, PADDLE)
            if frame is not None and frame.origin == USER and frame not in op_sites:
                yield frame, sample


def _in_long_gap(samples: list[Slice]) -> Iterator[tuple[Frame, Slice]]:
    """A script may do several things in one gap, so each of its lines is looked into on its own."""
    while seconds_in(samples) >= LONG_GAP_SECONDS:
        frame = dominant_frame(samples)
        if frame is not None and frame.origin == USER:
            frame = dominant_frame([sample for sample in samples if frame in sample.stack])
        if frame is None:
            return
        inside = {sample.start for sample in samples if _is_in(frame, sample.stack)}
        yield from ((frame, sample) for sample in samples if sample.start in inside)
        samples = [sample for sample in samples if sample.start not in inside]


def _is_in(frame: Frame, stack: Stack) -> bool:
    return frame in stack if frame.origin == USER else function_of(frame) in map(function_of, stack)
