"""What a detector is given: a build, and those of its slices that no finding has claimed."""

from __future__ import annotations

import bisect
from typing import Iterable, Sequence

from profiler.analysis.detectors.thresholds import RECURRING_REPEATS, Threshold
from profiler.analysis.findings import Finding
from profiler.analysis.model import Build
from profiler.analysis.time.intervals import seconds_in
from profiler.analysis.time.slices import Activity, Slice
from profiler.capture.model import Op, Span


class Case:
    def __init__(self, build: Build) -> None:
        self.build, self.process = build, build.process
        self.unclaimed = build.ledger.slices
        # The sampled work of compiling. A line is not to blame for a wait or for the collector.
        self.samples = [each for each in build.samples if each.activity is Activity.COMPILING]
        self._claims: dict[float, Finding] = {}  # by a slice's start
        self._op_starts = [op.start for op in build.ops]

    def claim(self, finding: Finding) -> Finding:
        """Gives the finding those of its slices that are still free, and their seconds."""
        if not finding.slices:
            return finding
        finding = finding.with_slices(s for s in finding.slices if s.start not in self._claims)
        self._claims.update((each.start, finding) for each in finding.slices)
        self.unclaimed = [each for each in self.unclaimed if each.start not in self._claims]
        self.samples = [each for each in self.samples if each.start not in self._claims]
        return finding

    def is_claimed(self, each: Slice) -> bool:
        return each.start in self._claims

    def within(self, spans: Iterable[Span], *rules: str) -> list[Slice]:
        """The compile time of some spans that is free, or that a finding of these rules has."""
        slices = (each for each in self.build.ledger.within(spans) if each.is_compile_time)
        claimed = ((each, self._claims.get(each.start)) for each in slices)
        return [each for each, by in claimed if by is None or by.rule in rules]

    def least(self, threshold: Threshold) -> float:
        return threshold.least(self.build.compile_seconds, self.build.startup_seconds)

    def matters(self, slices: Iterable[Slice], threshold: Threshold) -> bool:
        return seconds_in(slices) >= self.least(threshold)

    def repeats_matter(self, slices: Iterable[Slice], repeats: int) -> bool:
        is_recurring = repeats >= RECURRING_REPEATS
        return self.matters(slices, Threshold.RECURRING if is_recurring else Threshold.REPEATED)

    def ops_before(self, instant: float) -> int:
        return bisect.bisect(self._op_starts, instant)

    def ops_between(self, start: float, end: float) -> Sequence[Op]:
        """The ops that began after one instant and before another."""
        return self.build.ops[self.ops_before(start) : bisect.bisect_left(self._op_starts, end)]
