"""What only several processes show together: whom a rank waits for, and what workers repeat."""

from __future__ import annotations

import collections
from dataclasses import replace
from typing import Sequence

from paddle_compile_hooks.shared.records import RUN
from profiler.analysis import wording
from profiler.analysis.findings import HAZARD, Finding
from profiler.analysis.model import Build
from profiler.analysis.stacks.activities import PEERS, awaited_in
from profiler.analysis.stacks.samples import heaviest
from profiler.analysis.time.intervals import cut, merged, seconds_in
from profiler.analysis.time.slices import Activity, Slice
from profiler.analysis.time.waits import cpu_seconds

OVERRUN_SECONDS = 1  # work that outlasts a wait by more is not what was waited for
SAMPLE_SECONDS = 0.05  # by so much a sample may outlast what it shows
LOADING_THE_APP = "gunicorn/workers/base.py", "load_wsgi"

_NO_WORK = Activity.PRELUDE, Activity.WAITING, Activity.IDLE, Activity.UNKNOWN


def relate(builds: Sequence[Build]) -> None:
    """Revises each build's findings by what the others show."""
    _join_waits_to_late_peers(builds)
    _advise_preloading(builds)


def _join_waits_to_late_peers(builds: Sequence[Build]) -> None:
    """Takes back each wait for a peer that the peer's findings explain, and tells of it there."""
    waits = [(build, each) for build in builds for each in build.findings if _awaits_peer(each)]
    waiters = collections.defaultdict(list)
    for build, wait in waits:
        causes = (_work_during(wait, build, peer) for peer in builds if peer is not build)
        work = max(causes, key=lambda pairs: sum(seconds for _, seconds in pairs), default=[])
        if sum(seconds for _, seconds in work) > seconds_in(wait.slices) / 2:
            build.findings = [each for each in build.findings if each is not wait]
            waiters[heaviest(work)].append((build.label, seconds_in(wait.slices)))
    for build in builds:
        for index, finding in enumerate(build.findings):
            if id(finding) in waiters:
                labels, seconds = zip(*waiters[id(finding)])
                waited = f"{'up to ' if labels[1:] else ''}{wording.duration(max(seconds))}"
                fact = f"Meanwhile {wording.listed(labels)} waited {waited} for a peer."
                title = f"{finding.title}, and {build.label} keeps the others waiting"
                evidence = f"{finding.evidence} {fact}"
                build.findings[index] = replace(
                    finding, title=title, evidence=evidence, leads_with_title=True
                )


def _awaits_peer(finding: Finding) -> bool:
    waits = (s for s in finding.slices if s.activity is Activity.WAITING)
    return heaviest((awaited_in(each.stack), each.seconds) for each in waits) == PEERS


def _work_during(wait: Finding, build: Build, peer: Build) -> list[tuple[int, float]]:
    """Returns the id of each finding of the peer that ends within the wait, and its time in it."""
    if peer.process.host != build.process.host:  # the clocks of two hosts cannot be compared
        return []
    shift = build.process.origin - peer.process.origin
    times = merged((each.start + shift, each.end + shift) for each in wait.slices)
    return [
        (id(finding), sum(seconds_in(cut(each[:2], times)) for each in finding.slices))
        for finding in peer.findings
        if finding.slices
        and finding.slices[-1].end <= times[-1][1] + OVERRUN_SECONDS
        and not _awaits_peer(finding)
    ]


def _advise_preloading(builds: Sequence[Build]) -> None:
    """Adds the advice to each gunicorn worker's costliest finding from loading the application."""
    loads = [(build, slices) for build in builds for slices in [_loading(build)] if slices]
    if len(loads) < 2 or any(_ran_a_model(build, slices[-1].end) for build, slices in loads):
        return
    seconds = [sum(cpu_seconds(b.process, s.start, s.end) for s in slices) for b, slices in loads]
    advice = (
        f"Each of {len(loads)} workers loads the application itself. With gunicorn's `--preload` "
        f"they share one load, which saves them an estimated "
        f"{wording.duration(sum(seconds) - max(seconds))} of work together. Do that only on a CPU, "
        "and run no model before the fork."
    )
    for build, slices in loads:
        for index, finding in enumerate(build.findings):
            is_in_load = finding.slices and finding.slices[0].start < slices[-1].end
            if is_in_load and finding.kind != HAZARD:
                build.findings[index] = replace(finding, advice=f"{finding.advice} {advice}")
                break


def _loading(build: Build) -> list[Slice]:
    """Returns a gunicorn worker's work until it had loaded the application, if it did that."""
    slices = build.ledger.slices
    stacks = {id(each.stack): each.stack for each in slices}
    inside = {
        k for k, s in stacks.items() if any((f.file, f.function) == LOADING_THE_APP for f in s)
    }
    ends = [each.end for each in slices if id(each.stack) in inside]
    return [s for s in slices if s.end <= ends[-1] and s.activity not in _NO_WORK] if ends else []


def _ran_a_model(build: Build, until: float) -> bool:
    """Whether an executor may have started threads by then, which a fork would not copy."""
    process = build.process
    starts = [
        *(span.start for span in process.spans if span.detail.role == RUN),
        *(start for start, _ in process.results.values()),
        *(each.run_start for each in process.predictors if each.run_start is not None),
        *(each.start for each in build.ledger.slices if each.activity is Activity.EXECUTING),
    ]
    return any(start < until - SAMPLE_SECONDS for start in starts)
