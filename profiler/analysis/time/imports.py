"""The tree of a process's imports, and when each package had the time."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Iterable, Iterator, NamedTuple

from paddle_compile_hooks.shared.origins import LIBRARY
from profiler.analysis.stacks.samples import grouped
from profiler.analysis.time.intervals import Interval, merged, seconds_in, without
from profiler.capture.model import Frame, Import, Process, Sample

PADDLE_PACKAGE = "paddle"
LEAST_SLEEP_SECONDS = 0.5
LEAST_MEAN_SLEEP_SECONDS = 0.02  # a cold disk gives many short sleeps, which are part of importing


@dataclass
class Node:
    """One import, with the imports of other packages that it caused."""

    record: Import
    children: list[Node] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.record.end - self.record.start

    @property
    def own_intervals(self) -> list[Interval]:
        return without([self.record[1:3]], [child.record[1:3] for child in self.children])

    @property
    def own_seconds(self) -> float:
        return seconds_in(self.own_intervals)


class Package(NamedTuple):
    """The imports of one package by one importer, together."""

    name: str
    site: Frame  # of the first
    seconds: float
    children: list[Package]


def tree_of(imports: Iterable[Import]) -> list[Node]:
    """The outermost imports, in their order."""
    roots: list[Node] = []
    around: list[Node] = []
    for node in map(Node, sorted(imports, key=lambda each: (each.start, -each.end))):
        while around and around[-1].record.end < node.record.end:
            around.pop()
        (around[-1].children if around else roots).append(node)
        around.append(node)
    return roots


def by_package(nodes: Iterable[Node]) -> list[Package]:
    """The same tree, the costliest first. A package that loads its parts lazily stands once."""
    packages = (
        Package(
            name,
            same[0].record.site,
            sum(node.seconds for node in same),
            by_package(child for node in same for child in node.children),
        )
        for name, same in grouped(nodes, lambda node: node.record.package).items()
    )
    return sorted(packages, key=lambda package: -package.seconds)


def paths_in(nodes: Iterable[Node], outer: tuple[Node, ...] = ()) -> Iterator[tuple[Node, ...]]:
    """For each node, the nodes from the outermost down to it."""
    for node in nodes:
        yield (*outer, node)
        yield from paths_in(node.children, (*outer, node))


def charged_packages(roots: Iterable[Node]) -> Iterator[tuple[float, float, str]]:
    """Each outermost package has the time of those that it imports, but Paddle has its own."""
    for *outer, node in paths_in(roots):
        if not outer or node.record.package == PADDLE_PACKAGE:
            yield node.record.start, node.record.end, node.record.package


def unsampled_waits(roots: Iterable[Node], process: Process) -> Iterator[Sample]:
    """The long sleeps of imports that came before the sampler. Only their length is known."""
    seen = merged([*(sample[:2] for sample in process.samples), *(p[:2] for p in process.setups)])
    for path in paths_in(roots):
        node = path[-1]
        inner = [child.record for child in node.children]
        asleep = node.record.asleep - sum(each.asleep for each in inner)
        wakings = node.record.wakings - sum(each.wakings for each in inner)
        unseen = without(node.own_intervals, seen)
        asleep -= node.own_seconds - seconds_in(unseen)
        if asleep < max(LEAST_SLEEP_SECONDS, LEAST_MEAN_SLEEP_SECONDS * wakings):
            continue
        module = Frame(node.record.package, 0, "<module>", LIBRARY)
        stack = (*(each.record.site for each in path), module)
        for start, end in sorted(unseen, key=lambda each: each[0] - each[1]):
            if asleep > 0:
                yield Sample(start, min(end, start + asleep), stack)
            asleep -= end - start
