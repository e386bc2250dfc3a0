"""Fits times at a few sizes with a non-negative mix of powers of the size.

Three or four noisy times do not single out one mix, and mixes that agree on them part ways at a
larger size. So every mix on a grid is weighed by how well it fits, and the answer is their spread.
Where the work was counted, the count is by far the likeliest shape, and the times only scale it.
"""

from __future__ import annotations

import collections
import functools
import itertools
import math
import random
from functools import lru_cache
from typing import Iterable, Mapping, NamedTuple, Sequence, Tuple

from profiler.analysis.detectors.rescan import is_scanning
from profiler.analysis.model import Build
from profiler.analysis.paddle_facts import NOUNS
from profiler.analysis.stacks.samples import tally
from profiler.capture.model import Frame, Loop, Rescan, Stack

Mix = Tuple[Tuple[float, float], ...]  # powers, and what each adds at the largest measured size

SAMPLE_SECONDS = 0.01
SUPERLINEAR_EXPONENT = 1.2
SUPERLINEAR_SECONDS = 0.25  # at the largest size
SUPERLINEAR_RISE = 1.1  # of the time for each unit of size, between the two sizes before it
TAIL = 0.05  # a range leaves out this much on each side
DRAWS = 1000

# What is believed before any time is seen: that nested loops give neighbouring powers, that low
# powers are the commonest, and that runs vary by about 10%.
# 1.5 lets a mix follow a power that is not whole.
_ODDS_OF_POWERS: dict[tuple[float, ...], float] = {
    (0,): 0.2, (1,): 1.0, (1.5,): 0.1, (2,): 0.2, (3,): 0.05,
    (0, 1): 0.5, (1, 2): 0.7, (1.5, 2): 0.2, (2, 3): 0.5, (0, 2): 0.1, (1, 3): 0.05,
    (0, 1, 2): 0.15, (1, 2, 3): 0.15,
}  # fmt: skip
_ODDS_OF_NOISE = {0.05: 0.4, 0.1: 0.4, 0.2: 0.15, 0.4: 0.05}
# Of a counted shape: an iteration gets dearer, by this power of the size, as the graph outgrows the
# caches, and a first iteration may pay for warming up.
_ODDS_OF_DRIFT = {0: 0.3, 0.1: 0.3, 0.2: 0.25, 0.3: 0.15}
_ODDS_OF_FIXED_COST = {0: 0.7, 1 / 32: 0.2, 1 / 8: 0.1}
# Against all other shapes. A plain loop often hides a linear call; a nest is seldom deeper still.
_ODDS_OF_COUNTED_LOOP, _ODDS_OF_COUNTED_NEST = 5, 100
_TERM_SIZES = tuple(2 ** (-step / 2) for step in range(12))

CONSTANT: Mix = ((0, 1.0),)
LINEAR: Mix = ((1, 1.0),)
MAX_UNCOUNTED_SHARE = 0.4  # of a site's time; so much is taken to be linear
SAME_LENGTH = 1.1  # the ratio within which two lengths are alike
SHORT_LOOP = 50  # such as one over an op's inputs; its length varies, but not with the size
NEARLY_LINEAR = 1.15  # an exponent


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Growth:
    """How times at three or more rising sizes grow. At least one of them is above zero."""

    def __init__(
        self, sizes: Sequence[int], seconds: Sequence[float], iterations: Mix | None = None
    ) -> None:
        """`iterations` is how the work grows, where that was counted."""
        self._unit = max(sizes)
        counted = _counted_shapes(iterations) if iterations else {}
        relative = [size / self._unit for size in sizes]
        draws = _plausible_mixes(relative, seconds, [*_shapes(), *counted.items()])
        self._draws = [mix for _, mix in draws]
        self.follows_counts = sum(shape in counted for shape, _ in draws) > DRAWS / 2
        # The k of `time ∝ size^k` at the largest measured size.
        self.exponent = _spread(map(_exponent, self._draws))
        # One pause in the largest run, such as a garbage collection, would fit a steep curve too.
        earlier, later = (time / size for size, time in list(zip(sizes, seconds))[-3:-1])
        self.is_superlinear = (
            self.exponent.low >= SUPERLINEAR_EXPONENT
            and seconds[-1] >= SUPERLINEAR_SECONDS
            and (
                later > SUPERLINEAR_RISE * earlier or (self.follows_counts and _is_nest(iterations))
            )
        )

    def at(self, size: float) -> Estimate:
        """The seconds that one run of that size would take."""
        return _spread(_height(mix, size / self._unit) for mix in self._draws)


def _plausible_mixes(
    sizes: Sequence[float], seconds: Sequence[float], shapes: Iterable[tuple[Mix, float]]
) -> list[tuple[Mix, Mix]]:
    """Draws from the posterior: a shape, and the same in seconds with one run's noise.

    The same times give the same draws.
    """
    candidates, log_odds = [], []
    for shape, shape_odds in shapes:
        heights = [_height(shape, size) for size in sizes]
        for noise, noise_odds in _ODDS_OF_NOISE.items():
            factor, error, log_likelihood = _best_scaling(heights, seconds, noise)
            candidates.append((shape, factor, math.hypot(error, noise)))
            log_odds.append(math.log(shape_odds * noise_odds) + log_likelihood)
    best = max(log_odds)
    chance = random.Random(0)
    drawn = chance.choices(candidates, [math.exp(odds - best) for odds in log_odds], k=DRAWS)
    scaled = ((shape, factor * chance.lognormvariate(0, error)) for shape, factor, error in drawn)
    return [(shape, tuple((p, factor * term) for p, term in shape)) for shape, factor in scaled]


def _best_scaling(
    heights: Sequence[float], seconds: Sequence[float], noise: float
) -> tuple[float, float, float]:
    """The factor that takes the heights nearest to the times, its error, and the log-likelihood.

    Errors are relative: the machine's noise, and that of counting few samples.
    """
    weights = [1 / (noise**2 + SAMPLE_SECONDS / (2 * time + SAMPLE_SECONDS)) for time in seconds]
    points = list(zip(heights, seconds, weights))
    seen = [(math.log(time / height), weight) for height, time, weight in points if time > 0]
    precision = sum(weight for _, weight in seen)
    factor = math.exp(sum(ratio * weight for ratio, weight in seen) / precision)
    misfit = sum(
        weight * math.log((time + SAMPLE_SECONDS) / (factor * height + SAMPLE_SECONDS)) ** 2
        for height, time, weight in points
    )
    return factor, precision**-0.5, (sum(map(math.log, weights)) - math.log(precision) - misfit) / 2


@lru_cache(maxsize=None)
def _shapes() -> list[tuple[Mix, float]]:
    """Every mix on the grid whose largest term is 1, with its odds."""
    shapes = []
    for powers, odds in _ODDS_OF_POWERS.items():
        grid = itertools.product(_TERM_SIZES, repeat=len(powers))
        mixes = [tuple(zip(powers, terms)) for terms in grid if max(terms) == 1]
        shapes += [(mix, odds / len(mixes)) for mix in mixes]
    return shapes


def _counted_shapes(iterations: Mix) -> dict[Mix, float]:
    odds = _ODDS_OF_COUNTED_NEST if _is_nest(iterations) else _ODDS_OF_COUNTED_LOOP
    odds_in_all = odds * sum(_ODDS_OF_POWERS.values())
    return {
        ((0, fixed), *((power + drift, term) for power, term in iterations)): odds_in_all
        * one
        * other
        for drift, one in _ODDS_OF_DRIFT.items()
        for fixed, other in _ODDS_OF_FIXED_COST.items()
    }


def _is_nest(iterations: Mix | None) -> bool:
    return iterations is not None and _exponent(iterations) >= SUPERLINEAR_EXPONENT


def _exponent(mix: Mix) -> float:
    return sum(power * term for power, term in mix) / _height(mix, 1)


def _height(mix: Mix, size: float) -> float:
    return sum(term * size**power for power, term in mix)


def _spread(values: Iterable[float]) -> Estimate:
    ordered = sorted(values)
    tail = int(TAIL * len(ordered))
    return Estimate(ordered[len(ordered) // 2], ordered[tail], ordered[-1 - tail])


class Iterations:
    """How often code runs as the size grows, from the lengths of its loops and from counted calls.

    These are exact in every run, so they tell the shape of a curve better than its times do.
    """

    def __init__(self, rounds: Mapping[int, Sequence[Build]]) -> None:
        """`rounds` has the builds of each size, the smallest size first."""
        self._unit = max(rounds)
        self._graph = self._fitted({size: len(builds[0].ops) for size, builds in rounds.items()})
        sightings: dict[tuple[Frame, str], dict[int, list[Loop]]] = collections.defaultdict(dict)
        self._rescans: dict[Frame, dict[int, list[Rescan]]] = collections.defaultdict(dict)
        for size, builds in rounds.items():
            probes = (probe for build in builds for probe in build.process.probes)
            for loop in (loop for probe in probes for loop in probe.loops if loop.length):
                sightings[loop.frame, loop.kind].setdefault(size, []).append(loop)
            for rescan in builds[0].process.rescans:
                self._rescans[rescan.caller].setdefault(size, []).append(rescan)
        self._loops: dict[str, list[tuple[Loop, Mix | None]]] = collections.defaultdict(list)
        for (frame, _), seen in sightings.items():
            self._loops[frame.file].append((seen[max(seen)][0], self._growth_of_loop(seen)))

    def of(self, stacks: Mapping[Stack, float]) -> Mix | None:
        """The growth of the stacks that share a site's seconds; None if it was not counted."""
        mixes = tally((self._of_scan(s) or self._of_loops(s), t) for s, t in stacks.items())
        counted = {mix: seconds for mix, seconds in mixes.items() if mix and mix != CONSTANT}
        total = sum(mixes.values())
        rest = total - sum(counted.values())
        if not total or rest > MAX_UNCOUNTED_SHARE * total:
            return None
        parts = [*counted.items(), (LINEAR, rest)]
        return _added((power, term * t / total) for mix, t in parts for power, term in mix)

    def _of_scan(self, stack: Stack) -> Mix | None:
        """The calls of a linear accessor, times the ops that each walks."""
        for frame in stack:
            by_size = self._rescans.get(frame, {})
            if self._unit in by_size and is_scanning(stack, by_size[self._unit]):
                calls = {n: sum(r.calls for r in rescans) for n, rescans in by_size.items()}
                ops = {n: max(r.largest for r in rescans) for n, rescans in by_size.items()}
                return _product([self._fitted(calls), self._fitted(ops)])
        return None

    def _of_loops(self, stack: Stack) -> Mix | None:
        near = ((frame, *each) for frame in set(stack) for each in self._loops.get(frame.file, ()))
        return _product([mix for frame, loop, mix in near if loop.holds(frame)])

    def _growth_of_loop(self, seen: Mapping[int, Sequence[Loop]]) -> Mix | None:
        lengths = {size: [loop.length or 0 for loop in loops] for size, loops in seen.items()}
        longest = {size: max(each) for size, each in lengths.items()}
        is_steady = all(max(each) <= SAME_LENGTH * min(each) for each in lengths.values())
        if is_steady and len(seen) > 1:
            return self._fitted(longest)
        if max(longest.values()) < SHORT_LOOP:
            return CONSTANT
        # Probes seldom catch a loop that grows at its longest, but the ops are all counted.
        return self._graph if any(loop.item in NOUNS for loop in seen[max(seen)]) else None

    def _fitted(self, counts: Mapping[int, int]) -> Mix | None:
        """Fits the two largest sizes: a straight line where that will do, or else one power."""
        points = [(size / self._unit, count) for size, count in sorted(counts.items()) if count]
        if len(points) < 2:
            return None
        (small, few), (large, many) = points[-2:]
        if many <= few:
            return CONSTANT
        power = math.log(many / few) / math.log(large / small)
        if power > NEARLY_LINEAR:
            return ((power, 1.0),)
        slope = (many - few) / (large - small)
        fixed = max(many - slope * large, 0)
        return (0, fixed / (fixed + slope)), (1, slope / (fixed + slope))


def _product(mixes: Sequence[Mix | None]) -> Mix | None:
    known = [mix for mix in mixes if mix is not None]
    return functools.reduce(_multiplied, known, CONSTANT) if len(known) == len(mixes) else None


def _multiplied(first: Mix, second: Mix) -> Mix:
    return _added((p + q, a * b) for p, a in first for q, b in second)


def _added(terms: Iterable[tuple[float, float]]) -> Mix:
    return tuple(sorted(tally(terms).items()))
