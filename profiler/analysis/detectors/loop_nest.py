"""Loop-nest evidence: a graph-sized loop runs once for each iteration of another one."""

from __future__ import annotations

import collections
import statistics
from typing import Hashable, Iterator, NamedTuple, Sequence

from paddle_compile_hooks.shared.origins import USER
from profiler.analysis import wording
from profiler.analysis.detectors.advice import SCAN_ADVICE
from profiler.analysis.detectors.case import STALL, Case, Precedence, detector
from profiler.analysis.detectors.loops import (
    MIN_READABLE,
    MIN_SIGHTINGS,
    GraphSizes,
    Level,
    Sighting,
    growth_of,
    iterations_seen,
    repeating_loop,
    was_read,
)
from profiler.analysis.findings import SUPERLINEAR, Finding, Plot
from profiler.analysis.stacks.samples import function_of, grouped, heaviest, tally
from profiler.analysis.time.slices import Slice
from profiler.capture.model import Frame, Loop, Probe, Stack
from profiler.capture.symbols import is_standard

MIN_SCANNED = 50  # items in one run of the inner loop
MIN_ITERATIONS_PER_OP = 5  # fewer, and the nest may just be visiting each op a few times
MAX_PLOTTED = 200


class Nest(NamedTuple):
    """An inner loop, and the outer one that repeats it."""

    outer: Level
    inner: Level
    progress: tuple[tuple[float, float], ...]  # the outer loop's position over time
    builds_ops: bool
    around: Frame  # the loop that the inner one is directly in
    caller: Frame | None  # of an inner loop that is in the standard library

    def holds(self, frame: Frame) -> bool:
        return frame == self.caller if self.caller else self.inner.loop.holds(frame)


@detector(Precedence.SUPERLINEAR + 1)
def detect(case: Case) -> Iterator[Finding]:
    sizes = GraphSizes(case)
    sightings = _sightings(case.process.probes).values()
    nests = [_nest(case, sizes, _usable_sightings(seen)) for seen in sightings]
    found = [nest for nest in nests if nest is not None]
    by_culprit = grouped(found, lambda nest: _culprit(nest, found))
    stacks = {id(sample.stack): sample.stack for sample in case.samples}
    owners = {key: _owner(stack, by_culprit) for key, stack in stacks.items()}
    claimed = grouped(case.samples, lambda sample: owners[id(sample.stack)])
    for culprit, group in by_culprit.items():
        if case.matters(claimed.get(culprit, ()), STALL):
            yield _finding(culprit, group, claimed[culprit])


def _sightings(probes: Sequence[Probe]) -> dict[Hashable, list[tuple[Probe, Loop]]]:
    """Returns the sightings of each inner loop, each with the loops around it."""
    sightings: dict[Hashable, list[tuple[Probe, Loop]]] = collections.defaultdict(list)
    for probe in probes:
        for depth, loop in enumerate(probe.loops):
            if depth:
                around = Probe(probe.time, probe.loops[:depth])
                # One loop of the standard library serves callers that have nothing in common.
                client = _client_loop(around) if is_standard(loop.frame) else None
                sightings[loop.frame, loop.kind, client and client.frame].append((around, loop))
    return sightings


def _usable_sightings(seen: list[tuple[Probe, Loop]]) -> list[tuple[Probe, Loop]]:
    """Returns all sightings or, where few were read whole, only those.

    A fast scan nearly always ends as it is read. Its few whole readings must then prove the nest,
    since the others may be short runs of the same loop.
    """
    whole = [(probe, loop) for probe, loop in seen if was_read(loop)]
    return whole if MIN_SIGHTINGS <= len(whole) < MIN_READABLE * len(seen) else seen


def _client_loop(probe: Probe) -> Loop | None:
    """Returns the innermost loop that is not the standard library's."""
    return next((loop for loop in reversed(probe.loops) if not is_standard(loop.frame)), None)


def _caller(case: Case, inner: Loop, client: Loop | None) -> Frame | None:
    """Returns the line in the client loop that spends most time in the standard library's loop."""
    callers = []
    for stack, seconds in tally((s.stack, s.seconds) for s in case.samples).items():
        depth = next((depth for depth, frame in enumerate(stack) if inner.holds(frame)), 0)
        own = [frame for frame in stack[:depth] if not is_standard(frame)]
        if own and (client is None or any(map(client.holds, own))):
            callers.append((own[-1], seconds))
    return heaviest(callers)


def _nest(case: Case, sizes: GraphSizes, seen: list[tuple[Probe, Loop]]) -> Nest | None:
    inner = [(probe.time, loop) for probe, loop in seen]
    if len(inner) < MIN_SIGHTINGS:
        return None
    lengths = [loop.length for _, loop in inner if loop.length is not None]
    ops = case.ops_before(inner[-1][0])
    length = int(statistics.median(lengths)) if lengths else ops
    if length < MIN_SCANNED:
        return None
    loop, noun, growth = inner[-1][1], sizes.noun(inner), growth_of(inner)
    if noun is None and growth is None:
        return None
    found = repeating_loop(case, sizes, [probe for probe, _ in seen], length)
    if found is None:
        return None
    outer, sightings = found
    if _repeats(sightings, inner) * length < MIN_ITERATIONS_PER_OP * ops:
        return None
    caller = _caller(case, loop, _client_loop(seen[0][0])) if is_standard(loop.frame) else None
    if caller is None and is_standard(loop.frame):
        return None
    size = f"{growth[0]:,} to {growth[1]:,}" if growth else f"{length:,}"
    progress = [
        (time - sightings[0][0], at.position) for time, at in sightings if at.position is not None
    ]
    return Nest(
        outer,
        Level(loop, f"{size} {noun or 'items'}"),
        tuple(progress[:: len(progress) // MAX_PLOTTED + 1]),
        builds_ops=ops > case.ops_before(inner[0][0]),
        around=seen[-1][0].loops[-1].frame,
        caller=caller,
    )


def _repeats(outer: Sequence[Sighting], inner: Sequence[Sighting]) -> int:
    """Estimates how often the outer loop has run the inner one."""
    long_runs = (loop for _, loop in inner if loop.length is None or loop.length >= MIN_SCANNED)
    positions = [loop.position for loop in long_runs if loop.position is not None]
    restarts = sum(later < earlier for earlier, later in zip(positions, positions[1:]))
    if positions and all(loop.position is loop.length is None for _, loop in outer):
        return restarts  # a `while`, such as a server's, may be in one iteration all along
    return max(iterations_seen(outer), restarts)


def _culprit(nest: Nest, nests: list[Nest]) -> Frame:
    """Returns the outermost loop of the nest that is in the same function as the inner one.

    A loop of the standard library counts as one at the line that calls it.
    """
    for other in nests:
        if _is_one_walk(nest, other) and other is not nest:
            return _culprit(other, [each for each in nests if each is not nest])
    inner: Frame = nest.caller or nest.inner.loop.frame
    outer: Frame = nest.outer.loop.frame
    if outer.origin == USER != inner.origin and not nest.builds_ops:
        return outer  # the library only answers the query that the user's loop repeats
    if function_of(inner) != function_of(outer) or outer.line >= inner.line:
        return inner
    around = next((other for other in nests if other.inner.loop.frame == outer), None)
    return outer if around is None else _culprit(around, nests)


def _is_one_walk(generator: Nest, consumer: Nest) -> bool:
    """Whether the two inner loops are one walk, seen in a generator and in what takes its items."""
    is_inside = generator.around == consumer.inner.loop.frame != generator.outer.loop.frame
    return is_inside and generator.inner.size == consumer.inner.size


def _owner(stack: Stack, by_culprit: dict[Frame, list[Nest]]) -> Frame | None:
    for frame in reversed(stack):
        for culprit, nests in by_culprit.items():
            if any(nest.holds(frame) for nest in nests):
                return culprit
    return None


def _finding(culprit: Frame, nests: list[Nest], slices: list[Slice]) -> Finding:
    inners = {nest.inner.loop.frame for nest in nests}
    nests = sorted(nests, key=lambda n: (n.outer.loop.frame in inners, n.inner.loop.frame.line))
    levels = [nests[0].outer, nests[0].inner]
    for nest in nests[1:]:
        if nest.outer.loop.frame == levels[-1].loop.frame:
            levels.append(nest.inner)

    def where(frame: Frame) -> str:
        return f"line {frame.line}" if function_of(frame) == function_of(culprit) else str(frame)

    sizes = " × ".join(f"{level.size} ({where(level.loop.frame)})" for level in levels)
    progress = nests[0].progress
    return Finding(
        kind=SUPERLINEAR,
        title=f"{wording.name_of(culprit)} runs one graph-sized loop inside another",
        slices=slices,
        culprit=culprit,
        cited=tuple(level.loop.frame for level in levels),
        evidence=f"Nested loops, read while they ran: {sizes}.",
        advice=SCAN_ADVICE,
        plot=Plot("line", "seconds", "iterations of the outer loop", progress)
        if progress
        else None,
    )
