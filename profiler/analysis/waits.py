"""The samples in which the job was blocked, not working."""

from __future__ import annotations

from typing import Sequence

from profiler.analysis.intervals import Interval, cut, merged, seconds_of, without
from profiler.analysis.samples import is_import, tally
from profiler.capture.model import Process, Sample

ASLEEP_SHARE = 0.7  # of a line's time; the sleeps are polled, and so are the stacks
LONG_SECONDS = 0.5
SAME_WAIT_SECONDS = 0.1  # a loop that polls wakes for less than this


def waits_among(samples: Sequence[Sample], process: Process) -> list[Sample]:
    """A pass or a stage in C++ is named as that, whether it works or waits."""
    stages = merged((span.start, span.end) for span in process.spans if span.is_cpp)
    asleep = without(merged(blocked[:2] for blocked in process.blocked), stages)
    if not asleep:
        return []
    whole = tally((sample.stack, sample.seconds) for sample in samples)
    blocked = tally(
        (sample.stack, end - start)
        for sample in samples
        for start, end, _ in cut(sample[:2], asleep)
    )
    stacks = {
        stack
        for stack, seconds in blocked.items()
        if seconds >= ASLEEP_SHARE * whole[stack] and not is_import(stack)
    }
    return [sample for sample in samples if sample.stack in stacks]


def long_waits(waits: Sequence[Sample]) -> list[Interval]:
    """A short wait between two ops is left as a part of building them."""
    joined = merged((sample.start, sample.end + SAME_WAIT_SECONDS) for sample in waits)
    own = merged(sample[:2] for sample in waits)
    pieces = [[piece[:2] for piece in cut(wait, own)] for wait in joined]
    return [piece for wait in pieces if seconds_of(wait) >= LONG_SECONDS for piece in wait]
