"""Ops added up by type, by the user's line, and by series: one type, made by one line."""

from __future__ import annotations

import bisect
import collections
import itertools
import re
import statistics
from typing import Callable, Hashable, Sequence

from paddle_compile_hooks.origins import NATIVE
from profiler.analysis import rank_statistics
from profiler.analysis.model import Build, OpGroup, Stretch
from profiler.analysis.samples import tally
from profiler.capture.model import Op, Sample

MIN_SERIES = 3
MIN_OPS_FOR_GROWTH = 2 * rank_statistics.BINS
GROWTH_FACTOR = 2.5  # noise alone has doubled the cost of an op

_INFER_META = re.compile(r"(\w+)Op::InferMeta")


def by_type(build: Build) -> list[OpGroup]:
    is_measured = any(op.infer_shape_seconds is not None for op in build.ops)
    estimates = {} if is_measured else estimated_infer_shape(build.samples)
    groups = [
        _total(ops)._replace(site=None, activity="")
        for ops in _grouped(build.ops, lambda op: op.type)
    ]
    return _costliest_first(
        [
            g._replace(
                infer_shape_seconds=estimates.get(_bare(g.type or ""), g.infer_shape_seconds)
            )
            for g in groups
        ]
    )


def by_site(build: Build) -> list[OpGroup]:
    groups = _grouped(build.ops, lambda op: op.site)
    return _costliest_first([_total(ops)._replace(type=None, activity="") for ops in groups])


def series_of(build: Build, superlinear: Sequence[Sample]) -> list[OpGroup]:
    """`superlinear` are the samples that a superlinear finding accounts for."""
    compiling, stalled = _Clock(build.stretches), _Clock(sorted(superlinear))
    ends = {
        op.id: before.start + before.build_seconds for before, op in zip(build.ops, build.ops[1:])
    }
    series = []
    for ops in _grouped(build.ops, series_key):
        if len(ops) < MIN_SERIES:
            continue
        gaps = [compiling.between(ends[op.id], op.start) for op in ops[1:]]
        costs = [gap + op.build_seconds for gap, op in zip(gaps, ops[1:])]
        in_stall = sum(stalled.between(ends[op.id], op.start) for op in ops[1:])
        growth = _growth(costs, in_stall) if len(ops) > MIN_OPS_FOR_GROWTH else None
        series.append(_total(ops)._replace(growth=growth, seconds_between=sum(gaps)))
    return _costliest_first(series)


def series_key(op: Op) -> Hashable:
    return op.type, op.site, op.activity


def estimated_infer_shape(samples: Sequence[Sample]) -> dict[str, float]:
    """PIR infers shapes inside C++, so without the layer only native samples can tell its time."""

    def op_type(sample: Sample) -> str:
        matches = (_INFER_META.search(f.function) for f in sample.stack if f.origin == NATIVE)
        return next((_bare(match[1]) for match in matches if match), "")

    native = (sample for sample in samples if any(f.origin == NATIVE for f in sample.stack[-1:]))
    seconds = tally((op_type(sample), sample.seconds) for sample in native)
    return {name: total for name, total in seconds.items() if name}


class _Clock:
    """How much of a set of sorted, disjoint intervals lies between two instants."""

    def __init__(self, intervals: Sequence[Stretch] | Sequence[Sample]) -> None:
        self._starts = [interval.start for interval in intervals]
        self._ends = [interval.end for interval in intervals]
        lengths = (end - start for start, end in zip(self._starts, self._ends))
        self._elapsed = list(itertools.accumulate(lengths))

    def between(self, start: float, end: float) -> float:
        return max(self._until(end) - self._until(start), 0.0) if self._starts else 0.0

    def _until(self, instant: float) -> float:
        index = bisect.bisect(self._starts, instant) - 1
        return 0.0 if index < 0 else self._elapsed[index] - max(self._ends[index] - instant, 0)


def _growth(costs: list[float], in_stall: float) -> str:
    """A loop that scans the block for each op grows with it, however little the block grew."""
    medians = [statistics.median(part) for part in rank_statistics.binned(costs)]
    rises = rank_statistics.kendall_tau(medians) >= rank_statistics.SIGNIFICANT_TAU
    rises &= min(medians[-2:]) >= GROWTH_FACTOR * max(medians[:2])
    typical = statistics.median(costs) * len(costs)
    return "grows" if rises or (in_stall > sum(costs) / 2 and typical > sum(costs) / 10) else "flat"


def _grouped(ops: Sequence[Op], key: Callable[[Op], Hashable]) -> list[list[Op]]:
    groups = collections.defaultdict(list)
    for op in ops:
        groups[key(op)].append(op)
    return list(groups.values())


def _total(ops: Sequence[Op]) -> OpGroup:
    inferred = [op.infer_shape_seconds for op in ops if op.infer_shape_seconds is not None]
    built = sum([op.build_seconds for op in ops])
    first = ops[0]
    return OpGroup(
        first.type, first.site, first.activity, len(ops), built, sum(inferred) if inferred else None
    )


def _costliest_first(groups: list[OpGroup]) -> list[OpGroup]:
    return sorted(groups, key=lambda group: -group.build_seconds - (group.seconds_between or 0))


def _bare(op_type: str) -> str:
    """`pd_op.layer_norm` and `LayerNorm` are the same."""
    return op_type.rpartition(".")[2].replace("_", "").lower()
