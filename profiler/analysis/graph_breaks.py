"""Where and why SOT broke its graphs, what each break cost, and what was traced again."""

from __future__ import annotations

import collections
import re
from typing import Iterator, Sequence

from paddle_compile_hooks.records import TRACE
from profiler.analysis.model import GraphBreak, Retrace, Tracing
from profiler.capture.model import Frame, Process, Span

# By what SOT itself says, in 2.6 or 3.x. `{0}` is the pattern's group.
# fmt: off
_PLAIN_WORDS = {
    r"ControlFlowBreak|simulate control flow|want call fn|_jump": "an `if` or a loop tests a tensor's value",
    r"Not support builtin function: (?:__|<class ')?(float|int|bool)": "`{0}()` needs a tensor's value",
    r"Not support builtin function: (?:<\w+ '?|<built-in function )?([\w.]+)": "SOT cannot trace `{0}` on these arguments",
    r"Not support NumPy API: (\S+)": "SOT cannot trace NumPy's `{0}`",
    r"Not support Paddle\w* API: (\S+)|breakgraph by unsupport function: (\S+)": "SOT cannot trace Paddle's `{0}`",
    r"(?i)\b(numpy|item|tolist)\b.*(?:tensor|method)|Tensor(?:Variable)?\.(numpy|item|tolist)": "`.{0}()` needs a tensor's value",
    r"break_graph_tensor_method|get_py_value": "the code needs a tensor's or an array's value",
    r"Random function (\S+)": "`{0}` draws a random number in Python",
    r"DynamicShapeBreak|dynamic shape": "the code needs a size that is known only as it runs",
    r"DataDependencyOperationBreak": "the code needs a tensor's value",
    r"Unsupported operator '(.+?)'": "SOT cannot trace `{0}` between these types",
    r"IteratorBreak": "SOT cannot trace this kind of iterator",
    r"SideEffectBreak": "the code changes an object in a way that SOT cannot replay",
    r"InferMeta|NullMeta": "an op's shape cannot be inferred",
    r"InconsistentWithStatic": "this would behave differently in a graph",
    r"ForceBreak|Psdb": "the code asks for a break",
    r"[Gg]enerator": "SOT cannot trace a generator",
    r"opcode: (\w+) is not supported": "SOT cannot trace the instruction {0}",
}
# fmt: on

# These only stand for what a graph takes and gives.
_PLUMBING = re.compile(r"builtin\.|pd_op\.(data|full_int_array)$")


def tracing_of(process: Process) -> Tracing | None:
    traces = [span for span in process.spans if span.detail.role == TRACE]
    if not traces:
        return None
    translations = [span for span in traces if span.detail.by_sot]
    compiled = [op for op in process.ops if op.activity == "trace" and not _PLUMBING.match(op.type)]
    eager = [call.eager_ops for call in process.traced_calls if call.eager_ops is not None]
    return Tracing(
        graphs=len(traces) - len(translations),
        compiled_ops=len(compiled),
        eager_ops=sum(eager) if eager else None,
        breaks=sorted(_breaks(translations), key=lambda each: (-each.seconds, -each.count)),
        retraces=sorted(retraces_among(traces), key=lambda each: -each.seconds),
    )


def retraces_among(traces: Sequence[Span]) -> Iterator[Retrace]:
    by_function = collections.defaultdict(list)
    for span in traces:
        by_function[span.detail.cache, span.detail.where].append(span)
    for spans in by_function.values():
        pairs = [(before, span) for before, span in zip(spans, spans[1:]) if span.detail.cached]
        if pairs:
            again = [span for _, span in pairs]
            yield Retrace(spans[0].detail.subject or "", again, _change(*pairs[-1]))


def _breaks(translations: Sequence[Span]) -> Iterator[GraphBreak]:
    """A break costs the translations that follow from it: what comes after, and its callees."""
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
        eager = {span.detail.subject or "" for span in spans if span.detail.stays_eager}
        yield GraphBreak(
            *key, spans[0].detail.graph_breaks[0], len(spans), sorted(eager), caused[key]
        )


def _in_plain_words(reason: str) -> str:
    for pattern, words in _PLAIN_WORDS.items():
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
    """SOT numbers the objects that a guard refers to anew each time."""
    guard = re.sub(r"frame\.f_(?:locals|globals)\['(\w+)'\]", r"\1", guard)
    guard = re.sub(r"\w*resume_\d+_stack\w*(\[\d+\])?", "the value at a break", guard)
    return re.sub(r"(?<=[a-zA-Z])_\d+\b", "", guard)
