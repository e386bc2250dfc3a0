"""The analysis from end to end: each process on its own, then all together."""

from __future__ import annotations

import dataclasses

from paddle_compile_hooks.known_stalls import BY_NAME as STALLS_BY_NAME
from paddle_compile_hooks.records import KILLED, MAX_OPS, MAX_RUNS, MAX_SPANS
from profiler.analysis import (
    advice,
    compile_time,
    dataflow,
    first_runs,
    groups,
    stages,
    waits,
    wording,
)
from profiler.analysis.case import Accusation, Case
from profiler.analysis.context import in_context
from profiler.analysis.detectors import DETECTORS
from profiler.analysis.endings import ending_of
from profiler.analysis.findings import HAZARD, SLOW, SUPERLINEAR, Finding, ranked
from profiler.analysis.garbage import with_collector
from profiler.analysis.graph_breaks import tracing_of
from profiler.analysis.model import PHASES, Build, Profile
from profiler.analysis.samples import function_of, seconds_in, tally
from profiler.analysis.startup import startup_of
from profiler.capture.model import Process, Sample

MIN_SAMPLED_SHARE = 0.8
MAX_WAITING_SHARE = 0.3
NEARBY_LINES = 5
NEARBY_LINES_ACROSS_RANKS = 20  # each blames the costliest line of a stall, which may differ


def profile_of(processes: list[Process]) -> Profile:
    # A launcher imports Paddle and does nothing with it.
    builders = [
        p for p in processes if p.ops or p.spans or p.hazards or p.results or p.rank is not None
    ]
    builders = builders or [max(processes, key=lambda process: process.end)]
    builds = [build_of(p) for p in sorted(builders, key=lambda p: (p.rank is None, p.rank or 0))]
    notes = [note for process in processes for note in process.notes]
    for build in builds:
        prefix = f"{build.label}: " if len(builds) > 1 else ""
        notes += [prefix + note for note in _gaps_in(build)]
    complete = all(build.process.complete for build in builds)
    return Profile(
        builds, _merged(builds), list(dict.fromkeys(notes)), complete, ending_of(processes)
    )


def build_of(process: Process) -> Build:
    samples = compile_time.clean_samples(process)
    blocked = waits.waits_among(samples, process)
    stretches = compile_time.stretches_of(process, waits.long_waits(blocked))
    build = Build(process, stretches, ops=dataflow.final_ops(process), tracing=tracing_of(process))
    seconds = tally((phase, end - start) for start, end, phase in build.stretches)
    build.phases = {phase: seconds[phase] for phase in (*PHASES, *seconds) if phase in seconds}
    build.compile_seconds = sum(build.phases.values())
    compiling = stages.with_stages(compile_time.within(samples, stretches), process, stretches)
    build.samples = with_collector(compiling, process)
    build.startup = startup_of(build, samples, blocked)
    starting = compile_time.within(samples, build.startup.pieces if build.startup else ())
    build.passes = stages.passes_of(process)
    build.edges = dataflow.edges_of(build.ops, process)
    children = compile_time.children_of(process.spans)
    runs = first_runs.first_compiles(build)
    build.first_runs = [first_runs.first_run(run, build, children) for run in runs]

    build.findings, superlinear = _findings(Case(build, starting, blocked))
    build.op_types, build.op_sites = groups.by_type(build), groups.by_site(build)
    build.series = groups.series_of(build, superlinear)
    inferred = [g.infer_shape_seconds for g in build.op_types if g.infer_shape_seconds is not None]
    if inferred:
        build.infer_shape_seconds = sum(inferred)
        build.infer_shape_estimated = all(op.infer_shape_seconds is None for op in build.ops)
    return build


def _findings(case: Case) -> tuple[list[Finding], list[Sample]]:
    accusations: list[Accusation] = []
    for detect in DETECTORS:
        for accusation in list(detect(case)):
            case.settle(accusation)
            same = next(
                (a for a in accusations if _is_one_stall(a.finding, accusation.finding)), None
            )
            if same is None:
                accusations.append(accusation)
            else:
                accusations[accusations.index(same)] = _joined(same, accusation)
    findings = [
        dataclasses.replace(
            advice.with_advice(in_context(a, case), a.samples, case.build.process),
            sample_starts=frozenset(sample.start for sample in a.samples),
        )
        for a in accusations
    ]
    superlinear = [s for a in accusations if a.finding.kind == SUPERLINEAR for s in a.samples]
    return ranked(_one_for_each_stall(findings)), superlinear


def _one_for_each_stall(findings: list[Finding]) -> list[Finding]:
    """What is left of a known stall, once it has been proved, is no finding of its own."""
    kept: list[Finding] = []
    for finding in findings:
        is_a_rest = finding.kind == SLOW and finding.rule in STALLS_BY_NAME
        index = next((i for i, k in enumerate(kept) if is_a_rest and k.rule == finding.rule), None)
        if index is None:
            kept.append(finding)
        else:
            seconds = (kept[index].seconds or 0) + (finding.seconds or 0)
            starts = kept[index].sample_starts | finding.sample_starts
            kept[index] = dataclasses.replace(kept[index], seconds=seconds, sample_starts=starts)
    return kept


def _is_one_stall(first: Finding, second: Finding) -> bool:
    """Such as a line that lists all ops, and the loop over them just below it."""
    return first.kind == second.kind == SUPERLINEAR and _are_near(first, second, NEARBY_LINES)


def _is_alike(first: Finding, second: Finding) -> bool:
    lines = 0 if first.kind == HAZARD else NEARBY_LINES_ACROSS_RANKS
    return (first.kind, first.rule) == (second.kind, second.rule) and _are_near(
        first, second, lines
    )


def _are_near(first: Finding, second: Finding, lines: int) -> bool:
    if first.culprit is None or second.culprit is None:
        return first.culprit is second.culprit
    near = abs(first.culprit.line - second.culprit.line) <= lines
    return near and function_of(first.culprit) == function_of(second.culprit)


def _joined(first: Accusation, second: Accusation) -> Accusation:
    finding = dataclasses.replace(
        first.finding,
        seconds=(first.finding.seconds or 0) + (second.finding.seconds or 0),
        evidence=f"{first.finding.evidence} {second.finding.evidence}",
    )
    return Accusation(finding, sorted([*first.samples, *second.samples]))


def _merged(builds: list[Build]) -> list[Finding]:
    """Ranks build the same graph, so each finding stands once, with the slowest rank's figures."""
    if len(builds) == 1:
        return builds[0].findings
    alike: list[list[tuple[Finding, str]]] = []
    for build in builds:
        others = alike[:]
        for finding in build.findings:
            group = next((group for group in others if _is_alike(group[0][0], finding)), None)
            if group is None:
                alike.append([(finding, build.label)])
            else:
                others.remove(group)
                group.append((finding, build.label))
    merged = []
    for group in alike:
        group.sort(key=lambda pair: -(pair[0].seconds or 0))
        labels = tuple(dict.fromkeys(label for _, label in group))
        merged.append(dataclasses.replace(group[0][0], processes=labels))
    return ranked(merged)


def _gaps_in(build: Build) -> list[str]:
    process, totals, notes = build.process, build.process.totals, []
    if process.ending == KILLED:
        notes.append("the capture has no end, so the job's last moments may be missing")
    sampled, total = seconds_in(build.samples), build.compile_seconds
    if total >= 1 and sampled < MIN_SAMPLED_SHARE * total:
        notes.append(
            f"stack samples cover only {wording.share(sampled, total)} of the compile time"
        )
    if total >= 1 and len(process.waiting) > 1:
        (start, before), (end, after) = process.waiting[0], process.waiting[-1]
        if after - before > MAX_WAITING_SHARE * (end - start):
            waited = wording.share(after - before, end - start)
            notes.append(
                f"the machine was busy, which inflates times: the job waited {waited} for a core"
            )
    if "ops" in totals:
        notes.append(f"{totals['ops']:,} ops after the first {MAX_OPS:,} were only counted")
    if "untimed_ops" in totals:
        untimed = wording.counted(int(totals["untimed_ops"]), "op")
        notes.append(
            f"{untimed} could only be counted, not timed: the script took Paddle's functions "
            "for them before enable(). Call it sooner, or use the command"
        )
    if "spans" in totals:
        notes.append(
            f"{totals['spans']:,} hooked calls after the first {MAX_SPANS:,} were only counted"
        )
    if totals.get("stages"):
        notes.append(f"after the first {MAX_SPANS:,} stages in C++, only long ones were recorded")
    if "runs" in totals:
        notes.append(
            f"after the first {MAX_RUNS:,} runs that compiled, {totals['runs']:,} more "
            f"took {wording.duration(totals['run_seconds'])}, executing included"
        )
    return notes
