"""One function converted by `to_static` again and again."""

from __future__ import annotations

from typing import Iterator

from paddle_compile_hooks.shared.records import CONVERSION, OWN_PHASE
from profiler.analysis import wording
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import REPEATED_WORK, Finding
from profiler.analysis.stacks.samples import grouped, heaviest
from profiler.capture.model import Span


def detect(case: Case) -> Iterator[Finding]:
    conversions = (s for s in case.process.spans if s.detail.role == CONVERSION and s.detail.where)
    by_source = grouped(conversions, lambda span: span.detail.where)
    repeated = [spans for spans in by_source.values() if len(spans) > 1]
    again = [span for spans in repeated for span in spans[1:]]
    if not case.matters(case.within(again), Threshold.STALL):
        return
    worst = max(repeated, key=len)
    total = len(again) + len(repeated)
    yield Finding(
        kind=REPEATED_WORK,
        title=f"to_static converted {wording.counted(len(repeated), 'function')} {total:,} times",
        slices=case.within(again),
        count=len(again),
        culprit=heaviest((span.caller, span.seconds) for span in again),
        user_site=_outermost(worst[0], case).site,
        evidence=(
            f"{len(again):,} conversions were of source that had been converted before; "
            f"{worst[0].detail.subject} alone was converted {len(worst):,} times."
        ),
        advice="Define each function once, not anew for each call or each layer.",
    )


def _outermost(span: Span, case: Case) -> Span:
    """The outermost hooked call, such as `jit.save`. Its line says more than one layer's."""
    by_id = {span.id: span for span in case.process.spans}
    while span.parent in by_id and by_id[span.parent].detail.role != OWN_PHASE:
        span = by_id[span.parent]
    return span
