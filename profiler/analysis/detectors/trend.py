"""Trend evidence: the time that a function takes for each op follows the block's size.

The hooks' clock shows that the time between ops rises, with little noise. The samples, which are
noisy, only have to show whose time that is.
"""

from __future__ import annotations

import collections
import functools
import operator
import statistics
from typing import Iterator, NamedTuple, Sequence

from profiler.analysis import rank_statistics, wording
from profiler.analysis.detectors.advice import SCALE_ADVICE
from profiler.analysis.detectors.case import STALL, Case, Precedence, detector
from profiler.analysis.findings import SLOW, SUPERLINEAR, Finding, Plot
from profiler.analysis.stacks.samples import grouped, heaviest, owners
from profiler.analysis.time.intervals import cut, seconds_in
from profiler.analysis.time.slices import Slice
from profiler.analysis.time.waits import cpu_seconds
from profiler.capture.model import Frame, Op

MIN_OPS = 8 * rank_statistics.BINS
MIN_RANGE = 3
MIN_RISE = 2  # of the function's time, from the first third of the ops to the last
MIN_GROWTH = 1.3  # likewise, of the time between ops, and of a tensor's size
QUICKEST_OP_SECONDS = 1e-6
THIRD = rank_statistics.BINS // 3

ADVICE = (
    "Something on this line walks all that has been built so far. "
    "Move it out of the loop, or keep its result up to date instead of computing it anew."
)


class Bin(NamedTuple):
    """A run of ops. Each time is in seconds for each op."""

    size: float  # the block's
    own: float  # sampled in the function
    between: float  # measured between ops
    # Measured inside the quickest op, which tells how fast the machine was just then. The usual
    # op does not: it is several times slower after a long gap, when the CPU's caches are cold.
    building: float
    mean_building: float  # unlike that, this includes the times when the job lost its core
    elements: float  # of the largest tensor


@detector(Precedence.SUPERLINEAR + 2)
def detect(case: Case) -> Iterator[Finding]:
    for owned in grouped(zip(owners(case.samples), case.samples), lambda p: p[1].phase).values():
        for culprit, samples in case.by_function(owned, STALL):
            bins = _bins(case, samples)
            if bins and _time_between_ops_rises(bins) and _is_the_cause(bins):
                yield _finding(culprit, bins, samples)


def _bins(case: Case, samples: Sequence[Slice]) -> list[Bin]:
    """Bins the ops added to one block from the function's first sample to its last."""
    ops = case.ops_between(samples[0].start, samples[-1].end)
    block = heaviest(collections.Counter([op.block for op in ops]).items())
    ops = [op for op in ops if op.block == block]
    parts = rank_statistics.binned(ops) if len(ops) >= MIN_OPS else []
    return [_bin(case, part, samples) for part in parts]


def _bin(case: Case, ops: Sequence[Op], samples: Sequence[Slice]) -> Bin:
    start, end = ops[0].start, ops[-1].start
    on_core = cpu_seconds(case.process, start, end) / (end - start) if end > start else 1
    gaps = sorted([b.start - a.start - a.build_seconds for a, b in zip(ops, ops[1:])])
    builds = sorted([op.build_seconds for op in ops])
    shapes = set(filter(None, set().union(*{op.shapes for op in case.ops_between(start, end)})))
    return Bin(
        size=ops[len(ops) // 2].block_size,
        own=on_core * seconds_in(cut((start, end), samples)) / len(gaps),
        # The longest gap may be a pause.
        between=on_core * sum([gap for gap in gaps[:-1] if gap > 0]) / (len(gaps) - 1),
        building=max(builds[0], QUICKEST_OP_SECONDS),
        mean_building=on_core * sum(builds[:-1]) / len(gaps),  # the longest may hold a collection
        elements=max((abs(functools.reduce(operator.mul, each)) for each in shapes), default=0),
    )


def _time_between_ops_rises(bins: list[Bin]) -> bool:
    """Whether it rises in CPU time, and against the time inside ops, which load slows too."""
    relative = [b.between / b.building for b in bins]
    early, late = _thirds(bins)
    return (
        bins[-1].size >= MIN_RANGE * bins[0].size
        and rank_statistics.kendall_tau(relative) >= rank_statistics.SIGNIFICANT_TAU
        and rank_statistics.is_gradual(relative)
        and late.between * early.mean_building >= MIN_GROWTH * early.between * late.mean_building
    )


def _is_the_cause(bins: list[Bin]) -> bool:
    """Whether the function's sampled time has risen much, and by about the measured rise."""
    at_one_speed = [
        b._replace(own=b.own / b.building, between=b.between / b.building) for b in bins
    ]
    early, late = _thirds(at_one_speed)
    rise, measured = late.own - early.own, late.between - early.between
    return late.own >= MIN_RISE * early.own and measured / 4 <= rise <= 2 * measured


def _thirds(bins: list[Bin]) -> list[Bin]:
    """Returns the mean of the first third, and that of the last."""
    return [Bin(*map(statistics.mean, zip(*part))) for part in (bins[:THIRD], bins[-THIRD:])]


def _finding(culprit: Frame, bins: list[Bin], slices: list[Slice]) -> Finding:
    first, last, (early, late) = bins[0], bins[-1], _thirds(bins)
    widens = late.elements > MIN_GROWTH * early.elements
    doubt = " The tensors grew too, so it may only be that the later layers are larger."
    return Finding(
        kind=SLOW if widens else SUPERLINEAR,
        title=f"{wording.name_of(culprit)} takes longer for each op as the block grows",
        slices=slices,
        culprit=culprit,
        evidence=(
            f"The time between two ops rose steadily, from {wording.duration(first.between)} at "
            f"{first.size:,.0f} ops to {wording.duration(last.between)} at {last.size:,.0f}, while "
            f"the quickest op took {wording.duration(first.building)} and then "
            f"{wording.duration(last.building)}. The samples place the rise in this function."
        )
        + (doubt if widens else ""),
        advice=SCALE_ADVICE if widens else ADVICE,
        plot=Plot(
            "points", "ops in the block", "ms between two ops",
            tuple((b.size, b.between * 1e3) for b in bins),
        ),
    )  # fmt: skip
