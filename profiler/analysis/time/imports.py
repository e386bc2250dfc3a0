"""When a process was importing which package, and the tree that this time adds up to."""

from __future__ import annotations

import bisect
from typing import Iterable, Iterator, NamedTuple, Sequence

from paddle_compile_hooks.shared.origins import LIBRARY, TOOL, USER
from profiler.analysis.stacks.activities import below_the_user, package_of
from profiler.analysis.stacks.samples import grouped, innermost, is_import, tally
from profiler.analysis.time.intervals import Interval, Piece, cut, merged, seconds_in, without
from profiler.analysis.time.slices import Activity, Chain, Slice
from profiler.capture.model import Frame, Import, Process, Sample, Stack

PADDLE_PACKAGE, HOOKS_PACKAGE = "paddle", "paddle_compile_hooks"
LEAST_SLEEP_SECONDS = 0.5
LEAST_MEAN_SLEEP_SECONDS = 0.02  # a cold disk gives many short sleeps, which are part of importing


class Package(NamedTuple):
    """The imports of one package by one importer, together."""

    name: str
    site: Frame  # of the first
    importer: str | None
    seconds: float  # with its children's
    children: list[Package]

    @property
    def own_seconds(self) -> float:
        return max(self.seconds - sum(child.seconds for child in self.children), 0)


class ImportTimes:
    """What the timer and the samples show of a process's imports.

    `work` has the times in which the job builds or runs a model. A package may do that as it is
    imported, and an import never covers such work that has begun inside it.
    """

    def __init__(self, process: Process, samples: Sequence[Sample], work: Sequence[Interval]):
        self._process, self._samples, self._work = process, samples, work
        self._chains = _chains_of(process.imports)
        starts = [op.start for op in process.ops] + [span.start for span in process.spans]
        self._work_starts = sorted([*starts, *(start for start, _ in work), float("inf")])
        self._callers: dict[Import, Stack] = {}

    def pieces(self) -> Iterator[Piece]:
        """Yields when each chain of imports was under way. A later piece covers an earlier."""
        yield from () if self._process.attached else self._sampled()
        for chain in self._chains:
            start, end = chain[-1].start, chain[-1].end
            holes = [piece[:2] for piece in cut((self._next_work(start), end), self._work)]
            yield from ((*part, chain) for part in without([(start, end)], holes))

    def stack_in(self, chain: Chain, sampled: Stack) -> Stack:
        """Returns the sampled stack, or one that was timed if the sample is stale or missing."""
        site = chain[0].site
        if site in sampled:
            return sampled
        if chain[0] not in self._callers:  # the caller stands still, so any sample of it serves
            stacks = (sample.stack for *_, sample in cut(chain[0][1:3], self._samples))
            stack = next((each for each in stacks if site in each), (site,))
            self._callers[chain[0]] = stack[: stack.index(site) + 1]
        return self._callers[chain[0]]

    def unsampled_waits(self) -> Iterator[Sample]:
        """Yields the long sleeps of imports before the sampler. Only their length is known."""
        process = self._process
        seen = merged(each[:2] for each in (*process.samples, *process.setups))
        children = grouped(self._chains, lambda chain: chain[:-1])
        for chain in self._chains:
            outer, inner = chain[-1], [each[-1] for each in children.get(chain, ())]
            own = without([outer[1:3]], merged(each[1:3] for each in inner))
            unseen = without(own, seen)
            asleep = outer.asleep - sum(each.asleep for each in inner)
            asleep -= seconds_in(own) - seconds_in(unseen)
            wakings = outer.wakings - sum(each.wakings for each in inner)
            if asleep < max(LEAST_SLEEP_SECONDS, LEAST_MEAN_SLEEP_SECONDS * wakings):
                continue
            module = Frame(outer.package, 0, "<module>", LIBRARY)
            stack = (*self.stack_in(chain, ()), *(each.site for each in chain[1:]), module)
            for start, end in sorted(unseen, key=lambda each: each[0] - each[1]):
                if asleep > 0:
                    yield Sample(start, min(end, start + asleep), stack)
                asleep -= end - start

    def _sampled(self) -> Iterator[Piece]:
        """Yields the samples in a library's import, but for those of a module that has built."""
        builders: set[str | None] = set()
        chains: dict[Stack, Chain] = {}
        for start, end, stack in (sample for sample in self._samples if is_import(sample.stack)):
            modules = [f for f in below_the_user(stack) if f.function == "<module>"]
            running = modules[-1].file if modules and stack[-1].file[:1] != "<" else None
            if running in builders:
                continue
            if stack not in chains:
                package = next((package_of(f) for f in modules if f.file[:1] != "<"), "")
                chains[stack] = (Import(package, end, end, innermost(stack, USER) or stack[0]),)
            # A sample lasts until the next one, which may come after the work has begun.
            until = min(end, self._next_work(start))
            yield start, until, chains[stack]
            if running and until < end:
                builders.add(running)

    def _next_work(self, instant: float) -> float:
        return self._work_starts[bisect.bisect(self._work_starts, instant)]


def charged(chain: Chain) -> Chain:
    """Returns the imports that pay for the innermost. Paddle pays for itself, whoever asks."""
    packages = [each.package for each in chain]
    return chain[packages.index(PADDLE_PACKAGE) :] if PADDLE_PACKAGE in packages else chain


def is_ours(chain: Chain) -> bool:
    """Returns whether the profiler has asked for this import, as it starts inside a package's."""
    asked = (each.package for each in chain if each.site.origin == TOOL)
    is_asked = any(package != PADDLE_PACKAGE for package in asked)
    return is_asked or any(each.package == HOOKS_PACKAGE for each in chain)


def tree_of(slices: Iterable[Slice]) -> list[Package]:
    """Adds up the time of importing by package, the costliest first."""
    importing = (each for each in slices if each.activity is Activity.IMPORTING and each.imports)
    seconds = tally((each.imports, each.seconds) for each in importing)
    return _packages([(chain, len(chain) - len(charged(chain)), s) for chain, s in seconds.items()])


def _packages(rows: Sequence[tuple[Chain, int, float]]) -> list[Package]:
    """Each row has a chain, the depth at which it is to be read, and its seconds."""
    packages = []
    for name, same in grouped(rows, lambda row: row[0][row[1]].package).items():
        chain, depth, _ = min(same, key=lambda row: row[0][row[1]].start)
        importer = chain[depth - 1].package if depth else None
        deeper = [(c, at + 1, seconds) for c, at, seconds in same if at + 1 < len(c)]
        total = sum(seconds for *_, seconds in same)
        packages.append(Package(name, chain[depth].site, importer, total, _packages(deeper)))
    return sorted((each for each in packages if each.name), key=lambda each: -each.seconds)


def _chains_of(imports: Iterable[Import]) -> list[Chain]:
    """Returns each import with those around it. One that was under way is recorded many times."""
    latest = {(each.start, each.package): each for each in sorted(imports, key=lambda i: i.end)}
    chains: list[Chain] = []
    around: Chain = ()
    for each in sorted(latest.values(), key=lambda each: (each.start, -each.end)):
        while around and around[-1].end <= each.start:
            around = around[:-1]
        around += (each,)
        chains.append(around)
    return chains
