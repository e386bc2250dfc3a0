"""Rank-based statistics, which a pause or a burst of noise cannot sway."""

from __future__ import annotations

import itertools
import statistics
from typing import Sequence, TypeVar

Item = TypeVar("Item")

BINS = 12
# With 12 bins and no trend, Kendall's tau reaches this in about 3 of 1,000 runs (Mann-Kendall).
SIGNIFICANT_TAU = 0.6


def binned(items: Sequence[Item]) -> list[Sequence[Item]]:
    """Cuts the items into `BINS` runs of equal length, in order."""
    edges = [len(items) * index // BINS for index in range(BINS + 1)]
    return [items[start:end] for start, end in zip(edges, edges[1:])]


def kendall_tau(values: Sequence[float]) -> float:
    """Returns 1 if each value is above all before it, -1 if below, about 0 with no trend."""
    signs = [(b > a) - (b < a) for a, b in itertools.combinations(values, 2)]
    return sum(signs) / len(signs) if signs else 0.0


def is_gradual(values: Sequence[float]) -> bool:
    """Whether a straight line fits the values better than any single jump between two levels."""
    middle, mean = (len(values) - 1) / 2, statistics.mean(values)
    offsets = [index - middle for index in range(len(values))]
    slope = sum(x * y for x, y in zip(offsets, values)) / sum(x * x for x in offsets)
    off_line = sum((y - mean - slope * x) ** 2 for x, y in zip(offsets, values))
    jumps = (_spread(values[:at]) + _spread(values[at:]) for at in range(1, len(values)))
    return off_line < min(jumps)


def _spread(values: Sequence[float]) -> float:
    return statistics.pvariance(values) * len(values)
