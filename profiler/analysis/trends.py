"""Rank-based statistics, which a pause or a burst of noise cannot sway."""

from __future__ import annotations

import itertools
import math
import statistics
from typing import Sequence, TypeVar

Item = TypeVar("Item")

BINS = 12
# With 12 bins and no trend, Kendall's tau reaches this in about 3 of 1,000 runs (Mann-Kendall).
SIGNIFICANT_TAU = 0.6


def binned(items: Sequence[Item]) -> list[Sequence[Item]]:
    """`BINS` runs of equal length, in order."""
    edges = [len(items) * index // BINS for index in range(BINS + 1)]
    return [items[start:end] for start, end in zip(edges, edges[1:])]


def kendall_tau(values: Sequence[float]) -> float:
    """1 where each value is above all before it, -1 where below, about 0 without a trend."""
    signs = [(b > a) - (b < a) for a, b in itertools.combinations(values, 2)]
    return sum(signs) / len(signs) if signs else 0.0


def exponent(sizes: Sequence[float], values: Sequence[float]) -> float:
    """The k of `value ∝ size^k`: the median slope between all pairs, in logs (Theil-Sen)."""
    points = [(math.log(size), math.log(value)) for size, value in zip(sizes, values)]
    slopes = [
        (b[1] - a[1]) / (b[0] - a[0]) for a, b in itertools.combinations(points, 2) if b[0] != a[0]
    ]
    return statistics.median(slopes) if slopes else 0.0
