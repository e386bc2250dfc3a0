"""A line at which the job was blocked for long, before its first result or while it built."""

from __future__ import annotations

from typing import Iterator, Sequence

from paddle_compile_hooks.shared.origins import PADDLE, USER
from paddle_compile_hooks.shared.records import AWAITING_PEERS
from profiler.analysis import wording
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.stacks import activities
from profiler.analysis.stacks.activities import Awaited
from profiler.analysis.stacks.samples import grouped, heaviest, innermost
from profiler.analysis.time.intervals import cut, merged, seconds_in
from profiler.analysis.time.slices import Activity, Slice
from profiler.capture.model import Frame, Process

RULE = "waiting"

UNKNOWN_ADVICE = "The job does no work here. See what this line waits for, and whether it must."


def detect(case: Case) -> Iterator[Finding]:
    waits = (s for s in case.unclaimed if s.activity is Activity.WAITING)
    watched = (each for each in waits if each.is_before_result or each.phase)
    for line, slices in grouped(watched, lambda s: innermost(s.stack, USER, PADDLE)).items():
        if line is not None and case.matters(slices, Threshold.DELAY):
            yield _finding(line, slices, case.process)


def _finding(line: Frame, samples: Sequence[Slice], process: Process) -> Finding:
    awaited, which = _awaited(samples, process)
    what = f" for {awaited.what}" if awaited else ""
    return Finding(
        kind=SLOW,
        rule=RULE,
        title=f"{wording.name_of(line)} waits{what}" + (f" ({which})" if which else ""),
        slices=samples,
        culprit=line,
        evidence="The kernel had this thread asleep, and no other thread of the process ran.",
        advice=awaited.advice if awaited else UNKNOWN_ADVICE,
    )


def _awaited(samples: Sequence[Slice], process: Process) -> tuple[Awaited | None, str | None]:
    """What kind of thing, and where known which one."""
    times = merged(sample[:2] for sample in samples)
    sleeps = [(b, seconds_in(cut(b[:2], times))) for b in process.blocked]
    awaited = heaviest((activities.awaited_in(sample.stack), sample.seconds) for sample in samples)
    if awaited == activities.PEERS:
        spans = (span for span in process.spans if span.detail.role == AWAITING_PEERS)
        met = (span for span in spans if any(cut((span.start, span.end), times)))
        return awaited, next((span.detail.subject for span in met), None)
    if awaited == activities.CHILD:
        return awaited, heaviest((sleep.child, seconds) for sleep, seconds in sleeps)
    if heaviest((sleep.on_disk, seconds) for sleep, seconds in sleeps):
        return activities.DISK, None
    return awaited, None
