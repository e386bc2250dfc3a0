"""Graph breaks that cost SOT much translating."""

from __future__ import annotations

from typing import Iterator

from profiler.analysis import wording
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.samples import seconds_in

MIN_SECONDS = 0.5
MIN_SHARE = 0.1

ADVICE = (
    "Move that line out of the traced function, or write it with tensor ops. Or pass "
    "`full_graph=True` to to_static, which builds one graph and keeps such branches in it."
)


def detect(case: Case) -> Iterator[Accusation]:
    tracing = case.build.tracing
    if tracing is None or not tracing.breaks:
        return
    samples = case.samples_during([span for each in tracing.breaks for span in each.translations])
    if seconds_in(samples) < max(MIN_SECONDS, MIN_SHARE * case.build.compile_seconds):
        return
    worst, count = tracing.breaks[0], sum(each.count for each in tracing.breaks)
    finding = Finding(
        kind=SLOW,
        rule="graph-break",
        title=f"SOT broke its graph {wording.counted(count, 'time')}, and translated each piece",
        phase="to_static",
        seconds=seconds_in(samples),
        count=count,
        culprit=worst.site,
        user_site=worst.site,
        evidence=f"The costliest break is here: {worst.reason}. {wording.coverage(tracing)}",
        advice=ADVICE,
    )
    yield Accusation(finding, samples)
