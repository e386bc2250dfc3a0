"""The ledger's slices, added up by phase, by part of the start, by pass and by first run."""

from __future__ import annotations

import collections
from typing import Collection, Iterable, Sequence

from paddle_compile_hooks.shared.records import RUN
from profiler.analysis.model import Build, FirstRun, Pass, Startup
from profiler.analysis.stacks.native import NativeCalls
from profiler.analysis.stacks.samples import grouped, tally
from profiler.analysis.time.intervals import merged, seconds_in
from profiler.analysis.time.ledger import Ledger
from profiler.analysis.time.slices import PHASES, Activity, Slice
from profiler.capture.model import Process, Span

SMALL_IMPORT_SHARE = 0.02
LEAST_IDLE_SECONDS = 0.5

_PARTS_OF_A_RUN = {
    Activity.EXECUTING: "execute",
    Activity.FILLING: "execute",
    Activity.WAITING: "wait",
    Activity.IMPORTING: "import",
}


def phases_of(ledger: Ledger) -> dict[str, float]:
    """Returns the compile time by the name of its phase: Paddle's in order, then the user's."""
    seconds = tally((each.phase_name, each.seconds) for each in ledger.compiling)
    return {name: seconds[name] for name in (*PHASES, *seconds) if name in seconds}


def large_imports(ledger: Ledger) -> set[str]:
    """Returns the packages whose import is worth a part of its own in the start."""
    slices = [each for each in ledger.slices if each.is_own_start]
    imports = tally((s.subject, s.seconds) for s in slices if s.activity is Activity.IMPORTING)
    least = SMALL_IMPORT_SHARE * seconds_in(slices)
    return {package for package, seconds in imports.items() if package and seconds >= least}


def startup_of(ledger: Ledger, packages: Collection[str]) -> Startup:
    """Splits the start into its parts. `packages` are those whose imports are named."""
    slices = [each for each in ledger.slices if each.is_before_result]
    compiling = seconds_in(each for each in slices if each.is_compile_time)
    parts = _in_order((each.part_name(packages), each.seconds) for each in slices)
    has_result, ready = ledger.result_at is not None, _ready_seconds(slices)
    return Startup(seconds_in(slices), has_result, parts, compiling, ledger.next_seconds, ready)


def _ready_seconds(start: Sequence[Slice]) -> float | None:
    """Returns the time until a server was first idle with its compiling done."""
    idle = merged(each[:2] for each in start if each.activity is Activity.IDLE)
    if seconds_in(idle) < LEAST_IDLE_SECONDS:
        return None
    compiled = [s.end for s in start if s.is_compile_time and s.end <= idle[-1][0]] or [idle[0][0]]
    since = next(begin for begin, _ in idle if begin >= compiled[-1])
    return seconds_in(each for each in start if each.end <= since)


def passes_of(ledger: Ledger, process: Process) -> list[Pass]:
    """Returns each pass's own compile time, without that of the stages that it calls."""
    calls = collections.Counter(span.label for span in process.spans if span.is_cpp)
    by_name = grouped(ledger.compiling, lambda each: each.stage.label if each.stage else "")
    passes = [
        Pass(name, own[0].phase_name, calls[name], seconds_in(own))
        for name, own in by_name.items()
        if name
    ]
    return sorted(passes, key=lambda each: -each.seconds)


def compiled_runs(build: Build) -> list[Span]:
    children = build.ledger.children
    return [span for span in build.process.spans if span.detail.role == RUN and children[span.id]]


def first_compiles(build: Build) -> list[Span]:
    """Returns the first compiling run of each program. Later ones are recompiles."""
    return list({run.detail.program: run for run in reversed(compiled_runs(build))}.values())[::-1]


def first_run(run: Span, slices: Sequence[Slice], ledger: Ledger) -> FirstRun:
    """Splits some or all slices of an `Executor.run` into its parts."""
    calls_end = max(child.end for child in ledger.children[run.id])

    def name_of(each: Slice) -> str:
        span = each.span or run
        if not each.is_compile_time:
            return _PARTS_OF_A_RUN.get(each.activity) or each.part_name(())
        if span.is_cpp:
            return f"run {span.label}"
        if span is not run:
            return (
                f"run the {span.label} {span.detail.subject}" if span.detail.subject else span.label
            )
        if each.start < calls_end:
            return "prepare the run"
        if run.warm_seconds is None:
            return "build instructions and execute once (no second run tells them apart)"
        return "build instructions (the first run, minus an estimate of executing)"

    parts = _in_order((name_of(each), each.seconds) for each in slices)
    chain, _ = NativeCalls(slices).chain()
    return FirstRun(
        run.site, run.detail.ops, seconds_in(slices), tuple(parts.items()), run.warm_seconds,
        run.detail.memory_growth, chain[-1].function if chain else None,
    )  # fmt: skip


def _in_order(named: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Returns the seconds of each name, in the order in which they first came."""
    totals: dict[str, float] = collections.defaultdict(float)
    for name, seconds in named:
        totals[name] += seconds
    return dict(totals)
