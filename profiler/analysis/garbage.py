"""Python's collections of garbage, as a frame at the end of the stacks that they interrupt."""

from __future__ import annotations

from typing import Sequence

from profiler.analysis.intervals import cut, merged, without
from profiler.analysis.model import COLLECTOR
from profiler.capture.model import Process, Sample, Stack


def with_collector(samples: Sequence[Sample], process: Process) -> list[Sample]:
    """The collector's times are exact, not sampled."""
    times = merged(process.collections)
    if not times:
        return list(samples)
    between = without([(float("-inf"), float("inf"))], times)
    pieces = sorted([*((*time, True) for time in times), *((*gap, False) for gap in between)])
    longer: dict[Stack, Stack] = {}
    result = []
    for sample in samples:
        for start, end, (_, _, is_collecting) in cut(sample[:2], pieces):
            stack = sample.stack
            if is_collecting:
                stack = longer.setdefault(stack, (*stack, COLLECTOR))
            result.append(Sample(start, end, stack, sample.phase))
    return result
