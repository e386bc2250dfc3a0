"""A long gap between two ops, of which the hooks know and the sampler does not."""

from __future__ import annotations

from typing import Iterator

from profiler.analysis import wording
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import LONG_GAP_SECONDS, Threshold
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.stacks.samples import grouped
from profiler.analysis.time.intervals import seconds_in
from profiler.analysis.time.slices import Activity, Slice
from profiler.capture.model import Process

ADVICE = "Profile the job again. If the samples are missing again, add `--sampler pyinstrument`."


def detect(case: Case) -> Iterator[Finding]:
    def gap_of(each: Slice) -> object:
        return case.ops_before(each.start), each.span and each.span.id

    # Where a finding names the stall in a gap, the samples that it lacks are no second stall.
    claimed = (
        s for s in case.build.samples if case.is_claimed(s) and s.activity is Activity.COMPILING
    )
    named = set(map(gap_of, claimed))
    unseen = (each for each in case.unclaimed if each.is_compile_time and not each.stack)
    gaps = grouped((s for s in unseen if not case.ops_between(s.start, s.end)), gap_of)
    unnamed = (gap for key, gap in gaps.items() if key not in named)
    long = (each for gap in unnamed if seconds_in(gap) >= LONG_GAP_SECONDS for each in gap)
    for slices in grouped(long, lambda each: each.span and each.span.id).values():
        if case.matters(slices, Threshold.GAP):
            span, before = slices[0].span, case.build.ops[: case.ops_before(slices[0].start)]
            where = f" in {span.label}" if span else ""
            yield Finding(
                kind=SLOW,
                title=f"No op was built{where} for {wording.duration(seconds_in(slices))}",
                slices=slices,
                user_site=span.site if span else before[-1].site if before else None,
                evidence=f"The hooks timed this. No line is named: {_why(slices, case.process)}.",
                advice=ADVICE,
            )


def _why(slices: list[Slice], process: Process) -> str:
    if process.sampler is None:
        return "no sampler was running"
    if not process.samples:
        return f"{process.sampler} gave no samples"
    if process.samples[-1].end <= slices[0].start:
        return f"{process.sampler} had stopped giving samples by then"
    if process.samples[0].start >= slices[-1].end:
        return f"{process.sampler} had not yet started"
    return f"{process.sampler} gave samples before and after, but none in this time"
