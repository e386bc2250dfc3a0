"""Finds the loop that repeats some work, and whether its iterations follow the graph's size."""

from __future__ import annotations

import collections
import statistics
from typing import NamedTuple, Sequence

from paddle_compile_hooks.shared.origins import USER
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.graph_sizes import GraphSizes, Sighting
from profiler.analysis.stacks.samples import heaviest
from profiler.analysis.time.intervals import between
from profiler.capture.model import Frame, Loop, Probe, Span

MIN_SIGHTINGS = 6
MIN_ITERATIONS = 12
MIN_REPEATS = 20
MANY_REPEATS = 50
MAX_OPS_PER_REPEAT = 50
MAX_ROUNDS = 4  # a loop that starts over more often is repeated by one further out


class Level(NamedTuple):
    loop: Loop
    size: str  # such as "393 parameters"


def repeats_follow_graph(repeats: int, scanned: int, built_meanwhile: int) -> bool:
    """Whether a larger model would repeat more often a scan that runs as ops are built."""
    if repeats < MIN_REPEATS or built_meanwhile < MIN_REPEATS:
        return False
    many = repeats >= max(MANY_REPEATS, scanned / MAX_OPS_PER_REPEAT)
    return many or 3 * built_meanwhile >= scanned


def repeater(
    case: Case, sizes: GraphSizes, probes: Sequence[Probe], scanned: int
) -> tuple[Level, list[Sighting]] | None:
    """The loop in these probes that runs over the graph, or builds it as it goes."""
    if len(probes) < MIN_SIGHTINGS:
        return None
    built = case.ops_before(probes[-1].time) - case.ops_before(probes[0].time)
    builders = []
    for seen in _candidates(probes):
        loop, noun, iterations = _longest(seen), sizes.noun(seen), iterations_seen(seen)
        if noun is not None and iterations >= MIN_SIGHTINGS:
            return Level(loop, f"{loop.length:,} {noun}" if loop.length else f"the {noun}"), seen
        if built >= iterations / 2 and repeats_follow_graph(iterations, scanned, built):
            count = f"{loop.length:,} " if loop.length else ""
            builders.append((Level(loop, f"{count}iterations that build ops"), seen))
            if not loop.length or iterations <= MAX_ROUNDS * loop.length:
                break
    return builders[-1] if builders else None


def line_that_repeats(case: Case, spans: Sequence[Span]) -> Frame | None:
    """The line in the user's innermost loop that made most of these calls, one an iteration."""
    seen = (between(span.start, span.end, case.process.probes) for span in spans)
    # A probe near a call's edge may have read the iteration before.
    middles = [probes[len(probes) // 2] for probes in seen if probes]
    sightings = collections.defaultdict(list)
    for probe in middles:
        for loop in probe.loops:
            if loop.frame.origin == USER:
                sightings[loop.frame].append(loop)
    for loops in reversed(list(sightings.values())):
        is_counted = loops[0].position is not None  # a `while` is not
        iterations = len({loop.position for loop in loops}) if is_counted else len(loops)
        if iterations > max(1, len(middles) / 2):
            samples = case.within(spans)
            return heaviest((f, s.seconds) for s in samples for f in s.stack if loops[0].holds(f))
    return None


def iterations_seen(sightings: Sequence[Sighting]) -> int:
    """About how many of the loop's iterations ran the code that the probes found it in."""
    marks = [loop.length if loop.position is None else loop.position for _, loop in sightings]
    steps = [abs(b - a) for a, b in zip(marks, marks[1:]) if a is not None and b is not None]
    if not steps:
        return len(sightings)
    moves = sum(map(bool, steps))
    # Where most probes find that it has moved on, iterations pass unseen between them.
    return int(statistics.median(steps) * len(steps)) if moves > 0.7 * len(steps) else moves


def _candidates(probes: Sequence[Probe]) -> list[list[Sighting]]:
    """Loops of known length from the inside out, then the others, which may run only once."""
    sightings = collections.defaultdict(list)
    for probe in probes:
        for loop in {loop.frame: loop for loop in probe.loops}.values():
            sightings[loop.frame].append((probe.time, loop))
    usual = [
        seen for seen in sightings.values() if len(seen) >= max(MIN_SIGHTINGS, len(probes) / 3)
    ]
    counted = [seen for seen in reversed(usual) if (_longest(seen).length or 0) >= MIN_ITERATIONS]
    return counted + [seen for seen in usual if _longest(seen).length is None]


def _longest(sightings: Sequence[Sighting]) -> Loop:
    return max((loop for _, loop in sightings), key=lambda loop: loop.length or 0)
