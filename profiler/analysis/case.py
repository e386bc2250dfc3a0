"""What a detector is given, and what it gives back."""

from __future__ import annotations

import bisect
from typing import NamedTuple, Sequence

from profiler.analysis.findings import Finding
from profiler.analysis.model import Build
from profiler.analysis.samples import during
from profiler.capture.model import Sample, Span

MIN_SECONDS = 0.25
MIN_SHARE = 0.03
ALWAYS_MATTERS_SECONDS = 10

SCAN_ADVICE = (
    "Scan once before the loop, keep what is needed in a dict or set, and look it up from there."
)


class Accusation(NamedTuple):
    """A finding, and the samples that it accounts for. They give it its path and source lines."""

    finding: Finding
    samples: Sequence[Sample] = ()


class Case:
    def __init__(self, build: Build) -> None:
        self.build = build
        self.samples = list(build.samples)  # those that no finding accounts for yet
        self._op_starts = [op.start for op in build.ops]

    def matters(self, seconds: float) -> bool:
        floor = min(MIN_SHARE * self.build.compile_seconds, ALWAYS_MATTERS_SECONDS)
        return seconds >= max(MIN_SECONDS, floor)

    def ops_before(self, instant: float) -> int:
        return bisect.bisect(self._op_starts, instant)

    def samples_during(self, spans: Sequence[Span]) -> list[Sample]:
        return sorted({s.start: s for span in spans for s in during(span, self.samples)}.values())

    def settle(self, accounted: Sequence[Sample]) -> None:
        starts = {sample.start for sample in accounted}
        self.samples = [sample for sample in self.samples if sample.start not in starts]
