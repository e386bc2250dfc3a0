"""Decides which of a process's time is compile time, and in which phase."""

from __future__ import annotations

import bisect
import collections
from typing import Dict, Iterable, Iterator, List, NamedTuple, Optional, Sequence

from paddle_compile_hooks.origins import PADDLE
from paddle_compile_hooks.points.table import POINTS
from paddle_compile_hooks.records import (
    EAGER,
    LAZY_EXECUTOR,
    OWN_PHASE,
    PASS,
    RUN,
    STAGE,
    STAGE_THAT_EXECUTES,
)
from profiler.analysis.intervals import Interval, cut, merged, without
from profiler.analysis.model import Stretch
from profiler.analysis.samples import function_of, is_import, without_our_frames
from profiler.capture.model import Process, Sample, Span, Stack

Children = Dict[Optional[int], List[Span]]  # by the parent's id

_PHASE_OF_FUNCTION = {
    point.target.replace(":", ".").rpartition(".")[2]: point.phase
    for point in POINTS
    if not point.helper
    and not point.target.endswith((".__call__", ".__init__", ".backward", ":save", ":load"))
}
_PHASE_OF_FUNCTION.update(_run_impl="executor", _run_pir_impl="executor")


class Piece(NamedTuple):
    start: float
    end: float
    span: Span | None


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


def compiling_in(run: Span, children: Children) -> list[Interval]:
    """The parts of an `Executor.run` that compile; the rest executes.

    The standalone executor builds its instructions inside its first run. Its stages tell when.
    Without them, that run is compile time, less what the next one took. A startup program's run is
    not: it is mostly the filling of weights, and has no second run to tell how much.
    """
    inside = list(descendants(run, children))
    hooked_end = max((span.end for span in inside if not span.is_cpp), default=run.start)
    stages, warm = [span for span in inside if span.is_cpp], run.warm_seconds or 0
    mixed = [(s.start, s.end - warm) for s in stages if s.detail.role == STAGE_THAT_EXECUTES]
    if not any(stage.start >= hooked_end for stage in stages):
        is_lazy = any(span.detail.role == LAZY_EXECUTOR for span in inside)
        mixed = [(hooked_end, run.end - warm)] if is_lazy else []
    return merged([(run.start, hooked_end), *_only_compiling(stages), *mixed * run.detail.step])


def stretches_of(process: Process, waiting: Sequence[Interval] = ()) -> list[Stretch]:
    if process.attached:
        return _joined(Stretch(s.start, s.end, _phase_of_stack(s.stack)) for s in process.samples)
    children = children_of(process.spans)
    runs = [span for span in process.spans if span.detail.role == RUN]
    holes = merged([*((run.start, run.end) for run in runs), *_importing(process)])
    in_runs = [interval for run in runs for interval in compiling_in(run, children)]
    building = without(_building(process, children), holes)
    compiling = merged([*building, *in_runs, *_only_compiling(process.spans)])
    compiling = without(compiling, merged([*waiting, *process.pauses]))
    pieces = innermost_spans(process.spans)
    return _joined(
        Stretch(start, end, piece.span.phase if piece.span else "construct")
        for interval in compiling
        for start, end, piece in cut(interval, pieces)
    )


def clean_samples(process: Process) -> list[Sample]:
    """Whole stacks without our frames, from when the job was at work."""
    cleaned: dict[int, Stack] = {}
    for sample in process.samples:
        if id(sample.stack) not in cleaned:
            cleaned[id(sample.stack)] = without_our_frames(sample.stack)
    samples = [Sample(s.start, s.end, cleaned[id(s.stack)]) for s in _untorn(process.samples)]
    at_work = without([(float("-inf"), float("inf"))], process.pauses)
    return within([sample for sample in samples if sample.stack], [(*t, "") for t in at_work])


def within(samples: Iterable[Sample], named: Sequence[tuple[float, float, str]]) -> list[Sample]:
    """The samples of some stretches, cut at their edges. Each has that name as its phase."""
    return [
        Sample(start, end, sample.stack, piece[2])
        for sample in samples
        for start, end, piece in cut(sample[:2], named)
    ]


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
    return merged(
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
        if span.is_cpp:  # a first call's: it says nothing of what the script does next
            continue
        if any(inner.detail.step for inner in descendants(span, children)):
            # A phase of the user's own that has training in it.
            yield _Event(span.start, span.start)
            yield from _events(children[span.id], children)
        else:
            yield _Event(span.start, span.end, span.detail.final, span.detail.step)


def _only_compiling(spans: Iterable[Span]) -> list[Interval]:
    return [(span.start, span.end) for span in spans if span.detail.role in (PASS, STAGE)]


def innermost_spans(spans: list[Span]) -> list[Piece]:
    """All of time, by the span that began last among those open."""
    changes = [(span.start, index) for index, span in enumerate(spans)]
    changes += [(span.end, index) for index, span in enumerate(spans)]
    pieces, since = [], float("-inf")
    open_spans: set[int] = set()
    for instant, index in sorted(changes):
        pieces.append(Piece(since, instant, spans[max(open_spans)] if open_spans else None))
        open_spans ^= {index}
        since = instant
    return [*pieces, Piece(since, float("inf"), None)]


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


def _joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    joined: list[Stretch] = []
    for stretch in stretches:
        if joined and joined[-1][1:] == (stretch.start, stretch.phase):
            joined[-1] = joined[-1]._replace(end=stretch.end)
        else:
            joined.append(stretch)
    return joined
