"""What a job did after its first result, besides its steps: more compiling, and long work."""

from __future__ import annotations

from typing import Iterator, Sequence

from paddle_compile_hooks.shared import records
from profiler.analysis.model import Spell
from profiler.analysis.stacks.samples import dominant_frame, grouped, heaviest, user_site_in
from profiler.analysis.time.first_result import LONG_SECONDS, long_gaps
from profiler.analysis.time.intervals import cut, merged, seconds_in
from profiler.analysis.time.ledger import Ledger
from profiler.analysis.time.slices import Activity, Slice
from profiler.capture.model import Frame, Process, Span


def spells_of(ledger: Ledger, process: Process) -> list[Spell]:
    """Returns the spells, the costliest first. Those of one cause and one line are one."""
    if ledger.result_at is None:
        return []
    later = [each for each in ledger.slices if not each.is_before_result]
    pieces = [*_compiling(later, ledger, process), *_long_work(later, process)]
    spells = [
        Spell(what, site, len(same), sorted(each for *_, slices in same for each in slices))
        for (what, site), same in grouped(pieces, lambda piece: piece[:2]).items()
    ]
    return sorted(spells, key=lambda spell: -spell.seconds)


def step_seconds(ledger: Ledger, process: Process) -> float | None:
    """Returns what a step after the first took on average, without compiling and long work."""
    steps = process.steps
    if steps is None:
        return None
    apart = merged([*long_gaps(process), *(each[:2] for each in ledger.compiling)])
    other = seconds_in(cut((steps.first_end, steps.last_end), apart))
    return max(steps.mean - other / max(steps.count - 1, 1), 0.0)


def _compiling(
    later: Sequence[Slice], ledger: Ledger, process: Process
) -> Iterator[tuple[str, Frame | None, list[Slice]]]:
    """Yields the compile time of each outermost call, and that of ops outside any."""
    named = {span.id for span in process.spans if span.detail.role == records.OWN_PHASE}
    outermost = [s for s in process.spans if s.id not in named and s.parent in (None, *named)]
    roots = {each.start: root.id for root in outermost for each in ledger.within([root])}
    by_id = {span.id: span for span in outermost}
    compiling = (each for each in later if each.is_compile_time)
    for root, slices in grouped(compiling, lambda each: roots.get(each.start)).items():
        if root is None:
            yield "building ops", user_site_in(slices), slices
        else:
            yield _name_of(by_id[root]), by_id[root].site or user_site_in(slices), slices


def _name_of(span: Span) -> str:
    detail = span.detail
    if detail.role == records.TRACE:
        return f"tracing {detail.subject or 'a function'}" + (" again" if detail.cached else "")
    if span.is_cpp:
        return "preparing a graph in its first call"
    return "compiling in Executor.run" if detail.role == records.RUN else span.label


def _long_work(
    later: Sequence[Slice], process: Process
) -> Iterator[tuple[str, Frame | None, list[Slice]]]:
    """Yields each long time in which no step ended, less any compiling in it."""
    for gap in long_gaps(process):
        working = (each for *_, each in cut(gap, later) if each.activity is not Activity.IDLE)
        slices = [each for each in working if not each.is_compile_time]
        if seconds_in(slices) < LONG_SECONDS:
            continue
        sampled = [each for each in slices if each.stack]
        frame = dominant_frame(sampled)
        if frame is None:
            yield "no step ended, and nothing was sampled", None, slices
            continue
        activity = heaviest((each.activity, each.seconds) for each in sampled)
        doing = "waiting" if activity is Activity.WAITING else "work"
        where = "" if frame.function == "<module>" else f" in {frame.function}"
        yield doing + where, user_site_in(sampled), slices
