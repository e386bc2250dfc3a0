"""Arithmetic on stretches of time."""

from __future__ import annotations

import bisect
from typing import Any, Iterable, Iterator, Sequence, Tuple, TypeVar

Interval = Tuple[float, float]
Timed = TypeVar("Timed", bound=Tuple[Any, ...])  # begins with its start and its end


def seconds_of(intervals: Iterable[Interval]) -> float:
    return sum(end - start for start, end in intervals)


def cut(interval: Interval, pieces: Sequence[Timed]) -> Iterator[tuple[float, float, Timed]]:
    """Where the interval meets each of some sorted, disjoint pieces."""
    start, end = interval
    index = max(bisect.bisect(pieces, (start,)) - 1, 0)
    while index < len(pieces) and pieces[index][0] < end:
        piece = pieces[index]
        if min(end, piece[1]) > max(start, piece[0]):
            yield max(start, piece[0]), min(end, piece[1]), piece
        index += 1


def merged(intervals: Iterable[Interval]) -> list[Interval]:
    joined: list[Interval] = []
    for start, end in sorted(intervals):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        elif end > start:
            joined.append((start, end))
    return joined


def without(intervals: Iterable[Interval], holes: Sequence[Interval]) -> list[Interval]:
    """The holes are sorted and disjoint."""
    edges = [float("-inf"), *(edge for hole in holes for edge in hole), float("inf")]
    between = list(zip(edges[::2], edges[1::2]))
    return [piece[:2] for interval in intervals for piece in cut(interval, between)]
