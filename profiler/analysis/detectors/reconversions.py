"""One function converted by `to_static` again and again."""

from __future__ import annotations

import collections
from typing import Iterator

from paddle_compile_hooks.records import CONVERSION, OWN_PHASE
from profiler.analysis import wording
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import REPEATED_WORK, Finding
from profiler.analysis.samples import heaviest
from profiler.capture.model import Span

MIN_REPEATS = 10


def detect(case: Case) -> Iterator[Accusation]:
    conversions = collections.defaultdict(list)
    for span in case.spans:
        if span.detail.role == CONVERSION and span.detail.where:
            conversions[span.detail.where].append(span)
    repeated = [spans for spans in conversions.values() if len(spans) > 1]
    again = [span for spans in repeated for span in spans[1:]]
    seconds = sum(span.seconds for span in again)
    if len(again) < MIN_REPEATS or not case.matters(seconds):
        return
    worst = max(repeated, key=len)
    total = len(again) + len(repeated)
    finding = Finding(
        kind=REPEATED_WORK,
        title=f"to_static converted {wording.counted(len(repeated), 'function')} {total:,} times",
        phase="to_static",
        seconds=seconds,
        count=len(again),
        culprit=heaviest((span.caller, span.seconds) for span in again),
        user_site=_outermost(worst[0], case).site,
        evidence=(
            f"{len(again):,} conversions were of source that had been converted before; "
            f"{worst[0].detail.subject} alone was converted {len(worst):,} times."
        ),
        advice="Define each function once, not anew for each call or each layer.",
    )
    yield Accusation(finding, case.samples_during(again))


def _outermost(span: Span, case: Case) -> Span:
    """Such as `jit.save`: its line says more than that of one layer's call."""
    by_id = {span.id: span for span in case.build.process.spans}
    while span.parent in by_id and by_id[span.parent].detail.role != OWN_PHASE:
        span = by_id[span.parent]
    return span
