"""Trend evidence: the time that a function takes for each op follows the block's size."""

from __future__ import annotations

import bisect
import collections
import statistics
from typing import Iterator, NamedTuple, Sequence

from profiler.analysis import trends, wording
from profiler.analysis.detectors.case import Accusation, Case
from profiler.analysis.findings import SUPERLINEAR, Finding, Plot
from profiler.analysis.stacks import function_of, heaviest, owners, seconds_in
from profiler.capture.model import Frame, Op, Sample

MIN_OPS = 8 * trends.BINS
MIN_RANGE = 3
MIN_EXPONENT = 0.6
HALF_A_SAMPLE = 0.005  # stands in for a bin that no sample fell into

ADVICE = (
    "Something on this line walks all that has been built so far. "
    "Move it out of the loop, or keep its result up to date instead of computing it anew."
)


class Bin(NamedTuple):
    size: float  # the block's
    own: float  # the function's seconds for each op
    rest: float  # everything else's


def detect(case: Case) -> Iterator[Accusation]:
    groups: dict[object, list[tuple[Frame, Sample]]] = collections.defaultdict(list)
    for sample, owner in zip(case.samples, owners(case.samples)):
        if owner is not None:
            groups[function_of(owner), sample.phase].append((owner, sample))
    for group in groups.values():
        samples = [sample for _, sample in group]
        if not case.matters(seconds_in(samples)):
            continue
        bins = _bins(case, samples)
        if bins and _rises(bins):
            culprit = heaviest((owner, sample.seconds) for owner, sample in group)
            assert culprit is not None
            yield Accusation(_finding(culprit, bins, seconds_in(samples)), samples)


def _bins(case: Case, samples: Sequence[Sample]) -> list[Bin]:
    """Over the ops that the function's phase added to one block, up to its last sample."""
    ops = case.build.ops[: case.ops_before(samples[-1].end)]
    ops = [op for op in ops if op.phase == samples[0].phase]
    block = heaviest(
        (op.block, 1) for op in ops[bisect.bisect([op.start for op in ops], samples[0].start) :]
    )
    ops = [op for op in ops if op.block == block]
    if len(ops) < MIN_OPS:
        return []
    everything = case.build.samples
    return [_bin(part, samples, everything) for part in trends.binned(ops)]


def _bin(ops: Sequence[Op], own: Sequence[Sample], everything: Sequence[Sample]) -> Bin:
    start, end = ops[0].start, ops[-1].start
    mine = _overlap(own, start, end)
    # Where the function takes nearly all samples, the hooks' clock still tells the machine's speed.
    building = statistics.median(op.build_seconds for op in ops) * len(ops)
    rest = max(_overlap(everything, start, end) - mine, building)
    size = statistics.median(op.block_size for op in ops)
    return Bin(size, max(mine, HALF_A_SAMPLE) / len(ops), rest / len(ops))


def _overlap(samples: Sequence[Sample], start: float, end: float) -> float:
    first = max(bisect.bisect(samples, (start,)) - 1, 0)
    near = samples[first : bisect.bisect(samples, (end,))]
    return sum(max(min(sample.end, end) - max(sample.start, start), 0) for sample in near)


def _rises(bins: list[Bin]) -> bool:
    """Both in itself and against the rest of the same bins, which a busy machine slows alike."""
    sizes = [b.size for b in bins]
    # A function that only starts late would look like one that grows.
    later = bins[len(bins) // 2 :]
    return (
        sizes[-1] >= MIN_RANGE * sizes[0] > 0
        and trends.exponent(sizes[-len(later) :], [b.own for b in later]) >= MIN_EXPONENT / 2
        and all(
            trends.kendall_tau(values) >= trends.SIGNIFICANT_TAU
            and trends.exponent(sizes, values) >= MIN_EXPONENT
            for values in ([b.own for b in bins], [b.own / b.rest for b in bins])
        )
    )


def _finding(culprit: Frame, bins: list[Bin], seconds: float) -> Finding:
    first, last = bins[1], bins[-1]
    power = trends.exponent([b.size for b in bins], [b.own for b in bins])
    return Finding(
        kind=SUPERLINEAR,
        title=f"{culprit.function} takes longer for each op as the block grows",
        seconds=seconds,
        culprit=culprit,
        evidence=(
            f"Its sampled time for each op rose from {wording.duration(first.own)} at "
            f"{first.size:,.0f} ops to {wording.duration(last.own)} at {last.size:,.0f}, "
            f"as size^{power:.1f}; the rest of the same stretch did not rise with it."
        ),
        advice=ADVICE,
        plot=Plot(
            "points",
            "ops in the block",
            "ms for each op",
            tuple((b.size, b.own * 1e3) for b in bins),
        ),
    )
