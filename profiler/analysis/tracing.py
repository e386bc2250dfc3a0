"""Where and why SOT broke its graphs, what each break cost, and what was traced again."""

from __future__ import annotations

import collections
import re
from typing import Iterator, Sequence

from paddle_compile_hooks.shared.records import TRACE
from profiler.analysis.detectors.case import Case
from profiler.analysis.model import GraphBreak, Retrace, Tracing
from profiler.analysis.paddle_facts import BREAK_REASONS, PLUMBING_OP
from profiler.analysis.stacks.samples import grouped
from profiler.analysis.time.intervals import seconds_in
from profiler.capture.model import Frame, Span

GRAPH_BREAK_RULE, RECOMPILE_RULE, TRANSLATION_RULE = "graph-break", "recompile", "translation"


def tracing_of(case: Case) -> Tracing | None:
    """Returns the tables of breaks and retraces, less the time that other causes have claimed."""
    traces = [span for span in case.process.spans if span.detail.role == TRACE]
    if not traces:
        return None
    graphs = {span.id for span in traces if not span.detail.by_sot}
    ops = (op for op in case.build.ops if op.span and op.span.id in graphs)
    eager = [call.eager_ops for call in case.process.traced_calls if call.eager_ops is not None]
    breaks = _breaks([span for span in traces if span.detail.by_sot], case)
    return Tracing(
        graphs=len(graphs),
        compiled_ops=sum(not PLUMBING_OP.match(op.type) for op in ops),
        eager_ops=sum(eager) if eager else None,
        breaks=sorted(breaks, key=lambda each: (-each.seconds, -each.count)),
        retraces=sorted(_retraces(traces, case), key=lambda each: -each.seconds),
    )


def _retraces(traces: Sequence[Span], case: Case) -> Iterator[Retrace]:
    for spans in grouped(traces, lambda span: (span.detail.cache, span.detail.where)).values():
        pairs = [(before, span) for before, span in zip(spans, spans[1:]) if span.detail.cached]
        if pairs:
            again = [span for _, span in pairs]
            seconds = seconds_in(case.within(again, RECOMPILE_RULE, TRANSLATION_RULE))
            yield Retrace(spans[0].detail.subject or "", again, _change(*pairs[-1]), seconds)


def _breaks(translations: Sequence[Span], case: Case) -> Iterator[GraphBreak]:
    """Yields each break with the translations that follow from it: the rest, and its callees."""
    made: dict[tuple[Frame | None, str], list[Span]] = collections.defaultdict(list)
    caused: dict[tuple[Frame | None, str], list[Span]] = collections.defaultdict(list)
    latest = None
    for span in translations:
        if latest is not None and span.detail.follows_break:
            caused[latest].append(span)
        for reason in span.detail.graph_breaks:
            latest = span.broke_at, _in_plain_words(reason)
            made[latest].append(span)
    for key, spans in made.items():
        eager = sorted({span.detail.subject or "" for span in spans if span.detail.stays_eager})
        message = spans[0].detail.graph_breaks[0]
        slices = case.within(caused[key], GRAPH_BREAK_RULE, TRANSLATION_RULE)
        yield GraphBreak(*key, message, len(spans), eager, caused[key], slices)


def _in_plain_words(reason: str) -> str:
    for pattern, words in BREAK_REASONS.items():
        found = re.search(pattern, reason)
        if found:
            return words.format(*filter(None, found.groups()))
    return reason.partition(": ")[2] or reason


def _change(before: Span, after: Span) -> str:
    old, new = (list(map(_plain_guard, span.detail.guards)) for span in (before, after))
    was = next((guard for guard in old if guard not in new), None)
    now = next((guard for guard in new if guard not in old), None)
    if was is None or now is None:
        return "The inputs were alike, so the mode or the object had changed."
    return f"The last was for “{now}”, and the one before for “{was}”."


def _plain_guard(guard: str) -> str:
    """Returns the guard without SOT's own names, whose numbers change in each translation."""
    guard = re.sub(r"frame\.f_(?:locals|globals)\['(\w+)'\]", r"\1", guard)
    guard = re.sub(r"\w*resume_\d+_stack\w*(\[\d+\])?", "the value at a break", guard)
    return re.sub(r"(?<=[a-zA-Z])_\d+\b", "", guard)
