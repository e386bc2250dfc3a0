"""Misses of the executor's cache of compiled programs, and the reason for each."""

from __future__ import annotations

import collections
from typing import Iterator, NamedTuple

from paddle_compile_hooks.records import LAZY_EXECUTOR
from profiler.analysis import wording
from profiler.analysis.case import Accusation, Case
from profiler.analysis.compile_time import children_of, compiling_in
from profiler.analysis.findings import REPEATED_WORK, Finding, Plot
from profiler.analysis.first_runs import compiled_runs, first_compiles
from profiler.analysis.intervals import seconds_of
from profiler.analysis.samples import heaviest
from profiler.capture.model import Frame, Span

CACHE_SIZE = 8
MIN_RECOMPILES = 5
MIN_MODELS = 2  # each that piles up makes every later run dearer
MIN_SECONDS = 0.1  # lower than for other findings: this cost returns for as long as the job runs


class Reason(NamedTuple):
    cause: str
    advice: str
    culprit: Frame | None = None
    min_runs: int = MIN_RECOMPILES


NEW_EXECUTOR = Reason("each run had a new Executor", "Make one Executor, and keep it.")
NEW_WRAPPER = Reason("each run had a new CompiledProgram", "Make it once, before the loop.")
NO_CACHE = Reason(
    "nothing had changed, but this release caches only on request",
    "Pass use_program_cache=True to Executor.run.",
)
NEW_SCOPE = Reason("each run had a new scope", "Run the program in one scope, and keep that.")
PILED_UP = Reason(
    "a whole model had been added to the program, which still held and ran the earlier ones",
    "Build each model under `program_guard(Program(), Program())`, with a `unique_name.guard()`.",
    min_runs=MIN_MODELS,
)
EQUAL_PROGRAMS = Reason(
    "each was a new program with the same ops and feeds as an earlier one",
    "Build or load the program once, keep it with its Executor and scope, and feed what changes.",
)
UNKNOWN = Reason(
    "the op count, feeds and fetches were the same, so an attribute had changed",
    "Leave the program as it is between runs.",
)


def detect(case: Case) -> Iterator[Accusation]:
    for (site, reason), runs in _recompiles(case).items():
        yield from _accusations(case, site, reason, runs)


def detect_equal_programs(case: Case) -> Iterator[Accusation]:
    """The cache knows a program by its identity or its variables' names, not by its ops."""
    alike = collections.defaultdict(list)
    for run in first_compiles(case.build):
        if run.detail.outline is not None and run.detail.step:
            alike[run.site, run.detail.outline].append(run)
    for (site, _), runs in alike.items():
        yield from _accusations(case, site, EQUAL_PROGRAMS, runs[1:])


def _accusations(
    case: Case, site: Frame | None, reason: Reason, runs: list[Span]
) -> Iterator[Accusation]:
    if len(runs) < reason.min_runs:
        return
    children = children_of(case.build.process.spans)
    costs = [seconds_of(compiling_in(run, children)) for run in runs]
    if sum(costs) >= MIN_SECONDS:
        each = wording.duration(sum(costs) / len(runs))
        finding = Finding(
            kind=REPEATED_WORK,
            rule="recompile",
            title=f"Executor.run compiled its program again {wording.counted(len(runs), 'time')}",
            phase="executor",
            seconds=sum(costs),
            count=len(runs),
            culprit=reason.culprit or site,
            user_site=site,
            evidence=f"{len(runs):,} cache misses at {each} each: {reason.cause}.",
            advice=reason.advice,
            plot=Plot("bars", "cache miss", "seconds", tuple(enumerate(costs, 1))),
        )
        yield Accusation(finding, case.samples_during(runs))


def _recompiles(case: Case) -> dict[tuple[Frame | None, Reason], list[Span]]:
    runs = compiled_runs(case.build)
    lists = collections.defaultdict(set)
    for run in runs:
        lists[run.detail.executor].add(_key(run))
    caches = any(span.detail.role == LAZY_EXECUTOR for span in case.build.process.spans)
    by_program: dict[int | None, Span] = {}
    compiled = set()
    found = collections.defaultdict(list)
    for run in runs:
        before, key = by_program.get(run.detail.program), _key(run)
        if before is not None:
            count = len(lists[run.detail.executor])
            # A few fetch lists, each compiled once, are what the cache is for.
            if key in compiled or count > CACHE_SIZE or run.detail.ops != before.detail.ops:
                found[run.site, _reason(case, before, run, count, caches)].append(run)
        by_program[run.detail.program] = run
        compiled.add(key)
    return found


def _reason(case: Case, before: Span, run: Span, lists: int, caches: bool) -> Reason:
    if run.detail.ops != before.detail.ops:
        added = case.build.ops[case.ops_before(before.end) : case.ops_before(run.start)]
        if any(op.phase in ("backward", "optimizer") for op in added):
            return PILED_UP
        site = heaviest((op.site, 1) for op in added)
        return Reason(
            "ops had been added since the run before" + (f", by {site}" if site else ""),
            "Build those ops once, before the loop, and fetch the same variable on each step.",
            site,
        )
    if run.detail.executor != before.detail.executor:
        return NEW_EXECUTOR
    if run.detail.scope != before.detail.scope:
        return NEW_SCOPE
    if lists <= CACHE_SIZE:
        return UNKNOWN if caches else NEW_WRAPPER if run.detail.wrapped else NO_CACHE
    given = f"the executor was given {lists} different programs, feed names or fetch lists"
    advice = "Fetch one list that holds all that is needed"
    if caches:
        return Reason(f"{given}, and its cache holds {CACHE_SIZE}", f"{advice}.")
    return Reason(given, f"{advice}, and pass use_program_cache=True.")


def _key(run: Span) -> tuple[object, ...]:
    return (run.detail.program, run.detail.fetch, *run.detail.feed)
