"""Trend evidence: the time that a function takes for each op follows the block's size.

The hooks' clock shows that the time between ops rises, with little noise. The samples, which are
noisy, only have to show whose time that is.
"""

from __future__ import annotations

import bisect
import collections
import statistics
from typing import Iterator, NamedTuple, Sequence

from profiler.analysis import rank_statistics, wording
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import SUPERLINEAR, Finding, Plot
from profiler.analysis.samples import heaviest, owners, seconds_in, unit_of
from profiler.capture.model import Frame, Op, Sample

MIN_OPS = 8 * rank_statistics.BINS
MIN_RANGE = 3
MIN_RISE = 2  # of the function's time, from the first third of the ops to the last
THIRD = rank_statistics.BINS // 3

ADVICE = (
    "Something on this line walks all that has been built so far. "
    "Move it out of the loop, or keep its result up to date instead of computing it anew."
)


class Bin(NamedTuple):
    """Each time is in seconds for each op."""

    size: float  # the block's
    own: float  # sampled in the function
    between: float  # measured between ops
    building: float  # measured inside ops; it tells how fast the machine was just then


def detect(case: Case) -> Iterator[Accusation]:
    groups: dict[object, list[tuple[Frame, Sample]]] = collections.defaultdict(list)
    for sample, owner in zip(case.samples, owners(case.samples)):
        if owner is not None:
            groups[unit_of(owner), sample.phase].append((owner, sample))
    for group in groups.values():
        samples = [sample for _, sample in group]
        bins = _bins(case, samples) if case.matters(seconds_in(samples)) else []
        if bins and _time_between_ops_rises(bins) and _is_the_cause(bins):
            culprit = heaviest((owner, sample.seconds) for owner, sample in group)
            assert culprit is not None
            yield Accusation(_finding(culprit, bins, seconds_in(samples)), samples)


def _bins(case: Case, samples: Sequence[Sample]) -> list[Bin]:
    """Over the ops added to one block from the function's first sample to its last."""
    ops = case.build.ops[case.ops_before(samples[0].start) : case.ops_before(samples[-1].end)]
    block = heaviest((op.block, 1) for op in ops)
    ops = [op for op in ops if op.block == block]
    return (
        [_bin(part, samples) for part in rank_statistics.binned(ops)] if len(ops) >= MIN_OPS else []
    )


def _bin(ops: Sequence[Op], samples: Sequence[Sample]) -> Bin:
    start, end = ops[0].start, ops[-1].start
    near = samples[max(bisect.bisect(samples, (start,)) - 1, 0) : bisect.bisect(samples, (end,))]
    own = sum(max(min(sample.end, end) - max(sample.start, start), 0) for sample in near)
    gaps = sorted(max(b.start - a.start - a.build_seconds, 0) for a, b in zip(ops, ops[1:]))
    return Bin(
        size=statistics.median(op.block_size for op in ops),
        own=own / len(gaps),
        between=sum(gaps[:-1]) / (len(gaps) - 1),  # the longest may be a pause
        building=statistics.median(op.build_seconds for op in ops),
    )


def _time_between_ops_rises(bins: list[Bin]) -> bool:
    """Against the time inside ops, since a machine that gets busier slows both."""
    relative = [b.between / b.building for b in bins]
    return (
        bins[-1].size >= MIN_RANGE * bins[0].size
        and rank_statistics.kendall_tau(relative) >= rank_statistics.SIGNIFICANT_TAU
        and rank_statistics.is_gradual(relative)
    )


def _is_the_cause(bins: list[Bin]) -> bool:
    """The function's time has risen much, and the measured rise is large enough to hold that."""
    early, late = (
        Bin(*(statistics.mean(column) for column in zip(*(_at_one_speed(b) for b in part))))
        for part in (bins[:THIRD], bins[-THIRD:])
    )
    rise, measured = late.own - early.own, late.between - early.between
    return late.own >= MIN_RISE * early.own and measured / 4 <= rise <= 2 * measured


def _at_one_speed(b: Bin) -> Bin:
    return Bin(b.size, b.own / b.building, b.between / b.building, 1)


def _finding(culprit: Frame, bins: list[Bin], seconds: float) -> Finding:
    first, last = bins[0], bins[-1]
    points = tuple((b.size, b.between * 1e3) for b in bins)
    return Finding(
        kind=SUPERLINEAR,
        title=f"{wording.name_of(culprit)} takes longer for each op as the block grows",
        seconds=seconds,
        culprit=culprit,
        evidence=(
            f"The time between two ops rose steadily, from {wording.duration(first.between)} at "
            f"{first.size:,.0f} ops to {wording.duration(last.between)} at {last.size:,.0f}, while "
            f"building one took {wording.duration(first.building)} and then "
            f"{wording.duration(last.building)}. The samples place the rise in this function."
        ),
        advice=ADVICE,
        plot=Plot("points", "ops in the block", "ms between two ops", points),
    )
