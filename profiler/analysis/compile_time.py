"""Decides which of a process's time is compile time, and in which phase."""

from __future__ import annotations

import bisect
import collections
from typing import Dict, Iterable, Iterator, List, NamedTuple, Optional, Tuple

from paddle_compile_hooks.origins import PADDLE
from paddle_compile_hooks.points.table import POINTS
from paddle_compile_hooks.records import EAGER, LAZY_EXECUTOR, OWN_PHASE, RUN
from profiler.analysis.model import Stretch
from profiler.analysis.samples import function_of, is_import, without_our_frames
from profiler.capture.model import Process, Sample, Span, Stack

Interval = Tuple[float, float]
Children = Dict[Optional[int], List[Span]]  # by the parent's id

_PHASE_OF_FUNCTION = {
    point.target.replace(":", ".").rpartition(".")[2]: point.phase
    for point in POINTS
    if not point.helper and not point.target.endswith((".__call__", ".backward", ":save"))
}
_PHASE_OF_FUNCTION.update(_run_impl="executor", _run_pir_impl="executor")


class _Event(NamedTuple):
    start: float
    end: float
    final: bool = False  # as in dynamic mode: only the event itself is compiling
    step: bool = False  # training has begun


def children_of(spans: Iterable[Span]) -> Children:
    children: Children = collections.defaultdict(list)
    for span in spans:
        children[span.parent].append(span)
    return children


def descendants(span: Span, children: Children) -> Iterator[Span]:
    for child in children[span.id]:
        yield child
        yield from descendants(child, children)


def compiling_end(run: Span, children: Children) -> float:
    """When an `Executor.run` turned to executing.

    The standalone executor builds its instructions inside its first run, where no hook can reach.
    That run is compile time, less what the next one took. A startup program's run is not: it is
    mostly the filling of weights, and has no second run to tell how much.
    """
    inside = list(descendants(run, children))
    hooked_end = max((span.end for span in inside), default=run.start)
    if run.detail.step and any(span.detail.role == LAZY_EXECUTOR for span in inside):
        return max(hooked_end, run.end - (run.warm_seconds or 0))
    return hooked_end


def stretches_of(process: Process) -> list[Stretch]:
    if process.attached:
        return _joined(Stretch(s.start, s.end, _phase_of_stack(s.stack)) for s in process.samples)
    children = children_of(process.spans)
    executing = [(compiling_end(s, children), s.end) for s in process.spans if s.detail.role == RUN]
    compiling = _without(_building(process, children), _merged([*executing, *_importing(process)]))
    phases = _phases(process.spans)
    return _joined(
        Stretch(start, end, phase)
        for interval in compiling
        for start, end, phase in _cut(interval, phases)
    )


def samples_within(process: Process, stretches: list[Stretch]) -> list[Sample]:
    """The samples of compile time, cut where the phase changes."""
    cleaned: dict[int, Stack] = {}
    within = []
    for sample in _untorn(process.samples):
        if id(sample.stack) not in cleaned:
            cleaned[id(sample.stack)] = without_our_frames(sample.stack)
        stack = cleaned[id(sample.stack)]
        if stack:
            pieces = _cut((sample.start, sample.end), stretches)
            within += [Sample(start, end, stack, phase) for start, end, phase in pieces]
    return within


def _building(process: Process, children: Children) -> list[Interval]:
    """From each op or span until the job next trains, since a stall may follow the last op."""
    loose = (op for op in process.ops if op.span_role in (None, EAGER, OWN_PHASE))
    events = [_Event(op.start, op.start + op.build_seconds, op.span_role == EAGER) for op in loose]
    events += _events(children[None], children)
    events.sort()
    has_trained = any(event.step for event in events)
    # After training, what follows the last event of a job that ended well is tidying up.
    last = process.end if not (has_trained and process.complete) else 0
    nexts = [event.start for event in events[1:]] + [last]
    return _merged(
        (event.start, event.end if event.final or event.step else max(event.end, following))
        for event, following in zip(events, nexts)
    )


def _importing(process: Process) -> Iterator[Interval]:
    """A sample lasts until the next one, but an op's start shows that the import was over."""
    op_starts = [*(op.start for op in process.ops), float("inf")]
    for sample in process.samples:
        if is_import(sample.stack):
            yield sample.start, min(sample.end, op_starts[bisect.bisect(op_starts, sample.start)])


def _events(spans: list[Span], children: Children) -> Iterator[_Event]:
    for span in spans:
        if any(inner.detail.step for inner in descendants(span, children)):
            # A phase of the user's own that has training in it.
            yield _Event(span.start, span.start)
            yield from _events(children[span.id], children)
        else:
            yield _Event(span.start, span.end, span.detail.final, span.detail.step)


def _phases(spans: list[Span]) -> list[Stretch]:
    """All of time, by the phase of the span that began last among those open."""
    changes = [(span.start, index) for index, span in enumerate(spans)]
    changes += [(span.end, index) for index, span in enumerate(spans)]
    stretches, since = [], float("-inf")
    open_spans: set[int] = set()
    for instant, index in sorted(changes):
        stretches.append(
            Stretch(since, instant, spans[max(open_spans)].phase if open_spans else "construct")
        )
        open_spans ^= {index}
        since = instant
    return [*stretches, Stretch(since, float("inf"), "construct")]


def _phase_of_stack(stack: Stack) -> str:
    names = (frame.function for frame in reversed(stack) if frame.origin == PADDLE)
    return next((_PHASE_OF_FUNCTION[n] for n in names if n in _PHASE_OF_FUNCTION), "construct")


def _untorn(samples: list[Sample]) -> list[Sample]:
    """py-spy reads without pausing, so now and then a stack lacks its outer frames."""
    roots = collections.Counter(function_of(sample.stack[0]) for sample in samples if sample.stack)
    rare = max(roots.values(), default=0) / 50
    return [
        sample for sample in samples if sample.stack and roots[function_of(sample.stack[0])] > rare
    ]


def _cut(interval: Interval, stretches: list[Stretch]) -> Iterator[Stretch]:
    start, end = interval
    index = max(bisect.bisect(stretches, (start,)) - 1, 0)
    while index < len(stretches) and stretches[index].start < end:
        piece = stretches[index]
        if min(end, piece.end) > max(start, piece.start):
            yield Stretch(max(start, piece.start), min(end, piece.end), piece.phase)
        index += 1


def _merged(intervals: Iterable[Interval]) -> list[Interval]:
    merged: list[Interval] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif end > start:
            merged.append((start, end))
    return merged


def _without(intervals: list[Interval], holes: list[Interval]) -> list[Interval]:
    edges = [float("-inf"), *(edge for hole in holes for edge in hole), float("inf")]
    between = [Stretch(start, end, "") for start, end in zip(edges[::2], edges[1::2])]
    return [piece[:2] for interval in intervals for piece in _cut(interval, between)]


def _joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    joined: list[Stretch] = []
    for stretch in stretches:
        if joined and joined[-1][1:] == (stretch.start, stretch.phase):
            joined[-1] = joined[-1]._replace(end=stretch.end)
        else:
            joined.append(stretch)
    return joined
