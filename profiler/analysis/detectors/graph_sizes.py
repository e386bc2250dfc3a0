"""Decides whether a loop's iteration count follows the size of the graph."""

from __future__ import annotations

import collections
import hashlib
import math
import re
from typing import Sequence, Tuple

from paddle_compile_hooks.shared.origins import PADDLE
from profiler.analysis import rank_statistics
from profiler.analysis.detectors.case import Case
from profiler.analysis.paddle_facts import GRAPH_IN_SOURCE, NOUNS, OP_CONTAINERS, RANGE_OF_OPS
from profiler.capture.model import Loop

Sighting = Tuple[float, Loop]  # a probe's time, and the loop in it

MOST = 0.7  # of a loop's sightings
MIN_READABLE = 0.2
MIN_GROWTH = 2
SET_UP_LINES = 3  # before a loop, where its bound is likely to be made
RECENT_OPS = 8  # their blocks are the ones being built

_LITERAL_RANGE = re.compile(r"\s*for \w+ in range\([\d_, ]+\):")


class GraphSizes:
    def __init__(self, case: Case) -> None:
        self._case = case
        self._name_digests: set[str] | None = None
        self._counted_since = _counts_in(case)

    def noun(self, sightings: Sequence[Sighting]) -> str | None:
        """What the loop runs over, such as "ops"; None where that is not a part of the graph."""
        sightings = _readable(sightings)
        loops = [loop for _, loop in sightings]
        needed = MOST * len(loops)
        nouns = collections.Counter(NOUNS[loop.item] for loop in loops if loop.item in NOUNS)
        if sum(nouns.values()) >= needed:
            return nouns.most_common(1)[0][0]
        whiles = (loop.kind == "while" and loop.item in OP_CONTAINERS for loop in loops)
        source = self._case.process.sources.get(loops[0].frame.file, {})
        if sum(whiles) >= needed or RANGE_OF_OPS.search(source.get(loops[0].frame.line, "")):
            return "ops"
        if sum(self._names_variable(loop) for loop in loops) >= needed / 2:
            return "variable names"
        counts = [s[1].length for s in sightings if self._is_count(*s) or self._is_block_size(*s)]
        return "items" if len(counts) >= needed and self._is_linked(loops[0], counts) else None

    def _is_linked(self, loop: Loop, counts: Sequence[int | None]) -> bool:
        """Whether more than chance links a loop to the graph, whose counts its lengths equal."""
        source, first = self._case.process.sources.get(loop.frame.file, {}), loop.frame.line
        if _LITERAL_RANGE.match(source.get(first, "")):
            return False
        code = "\n".join(source.get(n, "") for n in range(first - SET_UP_LINES, loop.last_line + 1))
        is_named = loop.frame.origin == PADDLE or bool(GRAPH_IN_SOURCE.search(code))
        return is_named or len(set(counts)) > 1

    def _names_variable(self, loop: Loop) -> bool:
        if loop.name_digest is None:
            return False
        if self._name_digests is None:
            names = {name for op in self._case.build.ops for name in op.inputs + op.outputs}
            self._name_digests = {
                hashlib.sha1(name.encode("utf-8", "replace")).hexdigest()[:8] for name in names
            }
        return loop.name_digest in self._name_digests

    def _is_count(self, time: float, loop: Loop) -> bool:
        return time >= self._counted_since.get(loop.length or 0, math.inf)

    def _is_block_size(self, time: float, loop: Loop) -> bool:
        built = self._case.ops_before(time)
        recent = self._case.build.ops[max(built - RECENT_OPS, 0) : built]
        return loop.length in {op.block: op.block_size for op in recent}.values()


def _counts_in(case: Case) -> dict[int, float]:
    """The graph's counts, each with the time from which it held. No loop can follow one earlier."""
    ops, reached = case.build.ops, []
    for keys in ([op.type for op in ops], [(op.type, op.block) for op in ops]):
        last = dict(zip(keys, ops))
        reached += [(count, last[key].start) for key, count in collections.Counter(keys).items()]
    reached += {op.block: (op.block_size, op.start) for op in ops}.values()
    for probe in case.build.process.probes:
        for length in (loop.length for loop in probe.loops if loop.length and loop.item in NOUNS):
            as_many_ops = ops[length - 1].start if length <= len(ops) else math.inf
            reached.append((length, min(probe.time, as_many_ops)))
    # A small or round number is more likely the author's constant than a count of anything.
    return {n: time for n, time in sorted(reached, reverse=True) if n > 50 and n % 50 and n % 64}


def was_read(loop: Loop) -> bool:
    """False where the loop ended as the probe read it, or its iterator is of an unknown kind."""
    return loop.length is not None or bool(loop.item)


def _readable(sightings: Sequence[Sighting]) -> Sequence[Sighting]:
    """The sightings in which the loop was read whole, or all if hardly any were."""
    known = [(time, loop) for time, loop in sightings if was_read(loop)]
    return known if len(known) >= MIN_READABLE * len(sightings) else sightings


def growth_of(sightings: Sequence[Sighting]) -> tuple[int, int] | None:
    """The loop's first and last length, where that changed steadily and by a large factor."""
    lengths = [loop.length for _, loop in sightings if loop.length]
    if len(lengths) < rank_statistics.BINS:
        return None
    medians = [sorted(part)[len(part) // 2] for part in rank_statistics.binned(lengths)]
    tau = abs(rank_statistics.kendall_tau(medians))
    steady = tau >= rank_statistics.SIGNIFICANT_TAU
    # Probes fall where the time is, so few see the loop while it is still short.
    doubled = max(medians) >= MIN_GROWTH * min(lengths)
    large = (doubled or tau == 1) and max(medians) >= 1.5 * min(medians)
    return (lengths[0], lengths[-1]) if steady and large else None
