"""What a detector is given, and what it gives back."""

from __future__ import annotations

import bisect
from typing import NamedTuple, Sequence

from profiler.analysis.findings import Finding
from profiler.analysis.intervals import cut, merged
from profiler.analysis.model import COLLECTOR, Build
from profiler.analysis.samples import during
from profiler.capture.model import Sample, Span

MIN_SECONDS = 0.25
MIN_SHARE = 0.03
ALWAYS_MATTERS_SECONDS = 10
MIN_STARTUP_SECONDS = 1.0
MIN_STARTUP_SHARE = 0.1

SCAN_ADVICE = (
    "Scan once before the loop, keep what is needed in a dict or set, and look it up from there."
)


class Accusation(NamedTuple):
    """A finding, and the samples that it accounts for. They give it its path and source lines."""

    finding: Finding
    samples: Sequence[Sample] = ()
    spans: Sequence[Span] = ()  # it accounts for all that is inside these too


class Case:
    def __init__(
        self, build: Build, starting: Sequence[Sample] = (), waits: Sequence[Sample] = ()
    ) -> None:
        self.build = build
        self.starting = starting  # those before the first result; the phase is the part's name
        self.waits = waits
        # What no finding accounts for yet. A line is not to blame for a wait or for the collector.
        blocked = {sample.stack for sample in waits}
        self.samples = [
            s for s in build.samples if s.stack[-1] != COLLECTOR and s.stack not in blocked
        ]
        self.spans = list(build.process.spans)
        self._op_starts = [op.start for op in build.ops]

    def matters(self, seconds: float) -> bool:
        floor = min(MIN_SHARE * self.build.compile_seconds, ALWAYS_MATTERS_SECONDS)
        return seconds >= max(MIN_SECONDS, floor)

    def delays_the_start(self, seconds: float) -> bool:
        floor = min(MIN_STARTUP_SHARE * self.build.startup_seconds, ALWAYS_MATTERS_SECONDS)
        return seconds >= max(MIN_STARTUP_SECONDS, floor)

    def ops_before(self, instant: float) -> int:
        return bisect.bisect(self._op_starts, instant)

    def samples_during(self, spans: Sequence[Span]) -> list[Sample]:
        return sorted({s.start: s for span in spans for s in during(span, self.samples)}.values())

    def settle(self, accusation: Accusation) -> None:
        starts = {sample.start for sample in accusation.samples}
        self.samples = [sample for sample in self.samples if sample.start not in starts]
        inside = merged((span.start, span.end) for span in accusation.spans)
        if inside:
            self.spans = [span for span in self.spans if not _is_inside(span, inside)]


def _is_inside(span: Span, intervals: Sequence[tuple[float, float]]) -> bool:
    return any(
        piece[:2] == (span.start, span.end) for piece in cut((span.start, span.end), intervals)
    )
