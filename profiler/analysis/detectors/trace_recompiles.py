"""Misses of the caches of `to_static` and SOT, and the value that changed."""

from __future__ import annotations

import collections
import re
from typing import Iterator

from paddle_compile_hooks.records import TRACE
from profiler.analysis import wording
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import REPEATED_WORK, Finding, Plot
from profiler.analysis.samples import heaviest
from profiler.capture.model import Span

MIN_RECOMPILES = 4  # a training and an evaluation mode, each with a last batch, need three
MIN_SECONDS = 0.1

ADVICE = (
    "Give to_static an input_spec with None for each size that varies, and pass values that "
    "change as tensors, not as Python numbers or objects."
)


def detect(case: Case) -> Iterator[Accusation]:
    traces = collections.defaultdict(list)
    for span in case.build.process.spans:
        if span.detail.role == TRACE:
            traces[span.detail.cache, span.detail.where].append(span)
    for spans in traces.values():
        pairs = [(before, span) for before, span in zip(spans, spans[1:]) if span.detail.cached]
        again = [span for _, span in pairs]
        seconds = sum(span.seconds for span in again)
        if len(again) < MIN_RECOMPILES or seconds < MIN_SECONDS:
            continue
        site = heaviest((span.site, 1) for span in again)
        name = spans[0].detail.subject
        finding = Finding(
            kind=REPEATED_WORK,
            rule="recompile",
            title=f"to_static compiled {name} again {wording.counted(len(again), 'time')}",
            phase="to_static",
            seconds=seconds,
            count=len(again),
            culprit=site,
            user_site=site,
            evidence=f"{len(again):,} cache misses. {_change(*pairs[-1])}{_breaks(spans)}",
            advice=ADVICE,
            plot=Plot(
                "bars", "cache miss", "seconds", tuple(enumerate((s.seconds for s in again), 1))
            ),
        )
        yield Accusation(finding, case.samples_during(again))


def _change(before: Span, after: Span) -> str:
    old, new = (list(map(_plain, span.detail.guards)) for span in (before, after))
    was = next((guard for guard in old if guard not in new), None)
    now = next((guard for guard in new if guard not in old), None)
    if was is None or now is None:
        return "The inputs were alike, so the mode or the object had changed."
    return f"The last was for “{now}”, and the one before for “{was}”."


def _plain(guard: str) -> str:
    """SOT numbers the objects that a guard refers to anew each time."""
    guard = re.sub(r"frame\.f_(?:locals|globals)\['(\w+)'\]", r"\1", guard)
    return re.sub(r"(?<=[a-zA-Z])_\d+\b", "", guard)


def _breaks(spans: list[Span]) -> str:
    reasons = [reason for span in spans for reason in span.detail.graph_breaks]
    if not reasons:
        return ""
    commonest = collections.Counter(reasons).most_common(1)[0][0]
    return f" {wording.counted(len(reasons), 'graph break')}, most often: {commonest}"
