"""When the job was blocked, and not working."""

from __future__ import annotations

from typing import Sequence

from profiler.analysis.stacks.samples import tally
from profiler.analysis.time.intervals import Interval, cut, merged, without
from profiler.capture.model import Process, Sample

ASLEEP_SHARE = 0.7  # of a line's time; the sleeps are polled, and so are the stacks


def waits_among(samples: Sequence[Sample], process: Process) -> list[Interval]:
    """The time of each stack that mostly sleeps. A stage in C++ is never a wait."""
    stages = merged((span.start, span.end) for span in process.spans if span.is_cpp)
    asleep = without(merged(blocked[:2] for blocked in process.blocked), stages)
    if not asleep:
        return []
    whole = tally((sample.stack, sample.seconds) for sample in samples)
    blocked = tally((s.stack, end - start) for s in samples for start, end, _ in cut(s[:2], asleep))
    stacks = {stack for stack, time in blocked.items() if time >= ASLEEP_SHARE * whole[stack]}
    return without((sample[:2] for sample in samples if sample.stack in stacks), stages)
