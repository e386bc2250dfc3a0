"""Graph breaks that cost SOT much translating."""

from __future__ import annotations

from typing import Iterator

from profiler.analysis import wording
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import GRAPH_BREAK_RULE, SLOW, Finding
from profiler.analysis.tracing import tracing_of

ADVICE = (
    "Move that line out of the traced function, or write it with tensor ops. Or pass "
    "`full_graph=True` to to_static, which builds one graph and keeps such branches in it."
)


def detect(case: Case) -> Iterator[Finding]:
    tracing = tracing_of(case)
    slices = case.within(
        s for each in (tracing.breaks if tracing else ()) for s in each.translations
    )
    if tracing is None or not case.matters(slices, Threshold.STEP):
        return
    worst, count = tracing.breaks[0], sum(each.count for each in tracing.breaks)
    yield Finding(
        kind=SLOW,
        rule=GRAPH_BREAK_RULE,
        title=f"SOT broke its graph {wording.counted(count, 'time')}, and translated each piece",
        slices=slices,
        count=count,
        culprit=worst.site,
        user_site=worst.site,
        evidence=f"The costliest break is here: {worst.reason}. {wording.coverage(tracing)}",
        advice=ADVICE,
    )
