"""A line at which the job was blocked for long, before its first result or while it built."""

from __future__ import annotations

import collections
from typing import Iterator, Sequence

from paddle_compile_hooks.origins import PADDLE, USER
from paddle_compile_hooks.records import AWAITING_PEERS
from profiler.analysis import activities, wording
from profiler.analysis.activities import Awaited
from profiler.analysis.case import Accusation, Case
from profiler.analysis.compile_time import within
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.intervals import cut, merged, seconds_of
from profiler.analysis.samples import heaviest, innermost, seconds_in
from profiler.analysis.waits import long_waits
from profiler.capture.model import Frame, Process, Sample

RULE = "waiting"

UNKNOWN_ADVICE = "The job does no work here. See what this line waits for, and whether it must."


def detect(case: Case) -> Iterator[Accusation]:
    build = case.build
    watched = [piece[:2] for piece in build.startup.pieces] if build.startup else []
    watched += [(span.start, span.end) for span in build.process.spans]
    watched = merged(watched)
    long = [(a, b, "") for wait in long_waits(case.waits) for a, b, _ in cut(wait, watched)]
    by_line: dict[Frame | None, list[Sample]] = collections.defaultdict(list)
    for sample in within(case.waits, long):
        by_line[innermost(sample.stack, USER, PADDLE)].append(sample)
    for line, samples in by_line.items():
        if line is not None and case.delays_the_start(seconds_in(samples)):
            yield Accusation(_finding(line, samples, build.process), samples)


def _finding(line: Frame, samples: Sequence[Sample], process: Process) -> Finding:
    awaited, which = _awaited(samples, process)
    what = f" for {awaited.what}" if awaited else ""
    return Finding(
        kind=SLOW,
        rule=RULE,
        title=f"{wording.name_of(line)} waits{what}" + (f" ({which})" if which else ""),
        seconds=seconds_in(samples),
        culprit=line,
        evidence="The kernel had this thread asleep, and no other thread of the process ran.",
        advice=awaited.advice if awaited else UNKNOWN_ADVICE,
        is_compiling=False,
    )


def _awaited(samples: Sequence[Sample], process: Process) -> tuple[Awaited | None, str | None]:
    """What kind of thing, and where known which one."""
    times = merged(sample[:2] for sample in samples)
    sleeps = [(b, seconds_of(piece[:2] for piece in cut(b[:2], times))) for b in process.blocked]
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
