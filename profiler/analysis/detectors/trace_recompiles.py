"""Misses of the caches of `to_static` and SOT, and the value that changed."""

from __future__ import annotations

from typing import Iterator

from paddle_compile_hooks.records import TRACE
from profiler.analysis import wording
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import REPEATED_WORK, Finding, Plot
from profiler.analysis.graph_breaks import retraces_among
from profiler.analysis.samples import heaviest

MIN_RECOMPILES = 4  # a training and an evaluation mode, each with a last batch, need three
MIN_SECONDS = 0.1

ADVICE = (
    "Give to_static an input_spec with None for each size that varies, and pass values that "
    "change as tensors, not as Python numbers or objects."
)


def detect(case: Case) -> Iterator[Accusation]:
    for retrace in retraces_among([span for span in case.spans if span.detail.role == TRACE]):
        name, again, change = retrace
        if len(again) < MIN_RECOMPILES or retrace.seconds < MIN_SECONDS:
            continue
        site = heaviest((span.site, 1) for span in again)
        finding = Finding(
            kind=REPEATED_WORK,
            rule="recompile",
            title=f"to_static compiled {name} again {wording.counted(len(again), 'time')}",
            phase="to_static",
            seconds=retrace.seconds,
            count=len(again),
            culprit=site,
            user_site=site,
            evidence=f"{len(again):,} cache misses. {change}",
            advice=ADVICE,
            plot=Plot(
                "bars", "cache miss", "seconds", tuple(enumerate((s.seconds for s in again), 1))
            ),
        )
        yield Accusation(finding, case.samples_during(again))
