"""From runs of one script at several sizes to each site's time at a size that was not run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, Mapping, NamedTuple, Sequence

from profiler.analysis import advice, shared_sites
from profiler.analysis.findings import SUPERLINEAR, Finding
from profiler.analysis.model import Build, Profile
from profiler.analysis.power_fit import Estimate, Growth
from profiler.analysis.shared_sites import Site
from profiler.analysis.wording import duration
from profiler.errors import ProfilerError

MIN_SIZES = 3
MAX_SITES = 8
# At the largest size. Less is too few samples to show a trend, and is fitted with the rest.
MIN_SITE_SECONDS = 0.05
MIN_SITE_SHARE = 0.03
MIN_SPREAD = 3  # from the smallest size to the largest
SHORT_SECONDS = 0.25
WIDE_RANGE = 5

EXECUTOR_ADVICE = (
    "Fewer ops help: roll repeated steps into a while_loop, or prune what is not fetched. "
    "A run with --native names the C++ function."
)


class Curve(NamedTuple):
    site: Site | None  # None for all the time that is in no site
    seconds: list[float]  # measured, at each size
    growth: Growth
    predicted: Estimate
    advice: str  # or ""

    @property
    def name(self) -> str:
        return self.site.name if self.site else "everything else"

    @property
    def label(self) -> str:
        return str(self.site or self.name)


@dataclass
class Scaling:
    runs: dict[int, Profile]  # by size, the smallest first
    target: int  # the size to predict
    curves: list[Curve]  # the costliest at that size first, and the one without a site last

    @property
    def sizes(self) -> list[int]:
        return list(self.runs)

    @property
    def builds(self) -> list[Build]:
        return [profile.slowest for profile in self.runs.values()]

    @property
    def predicted(self) -> Estimate:
        """The ranges are added, since a busy machine misleads all of the fits the same way."""
        return Estimate(*map(sum, zip(*(curve.predicted for curve in self.curves))))

    @property
    def notes(self) -> list[str]:
        of_runs = [f"at size {n}, {note}" for n, run in self.runs.items() for note in run.notes]
        return [*_doubts(self), *of_runs]


def checked_sizes(sizes: Sequence[int]) -> list[int]:
    ordered = sorted(set(sizes))
    if len(ordered) < MIN_SIZES:
        raise ProfilerError(
            f"a fit needs at least {MIN_SIZES} different sizes, and got {len(ordered)}"
        )
    if ordered[0] < 1:
        raise ProfilerError(f"a size is at least 1, not {ordered[0]}")
    return ordered


def scaling_of(runs: Mapping[int, Profile], target: int) -> Scaling:
    """Each run must have some compile time."""
    scaling = Scaling({size: runs[size] for size in sorted(runs)}, target, [])
    builds = scaling.builds
    splits = shared_sites.by_line(builds)

    def curve(site: Site | None, seconds: list[float]) -> Curve:
        growth = Growth(scaling.sizes, seconds)
        advice = _advice(site, builds[-1]) if site and growth.is_superlinear else ""
        return Curve(site, seconds, growth, growth.at(target), advice)

    # What only the largest run shows may be one pause.
    least = max(MIN_SITE_SECONDS, MIN_SITE_SHARE * builds[-1].compile_seconds)
    large = [s for s, seconds in splits[-1].items() if seconds >= least and splits[-2].get(s)]
    fitted = [curve(site, [split.get(site, 0.0) for split in splits]) for site in large]
    scaling.curves = sorted(fitted, key=lambda each: -each.predicted.value)[:MAX_SITES]
    rest = [
        round(max(build.compile_seconds - sum(c.seconds[index] for c in scaling.curves), 0.0), 9)
        for index, build in enumerate(builds)
    ]
    if any(rest):
        scaling.curves.append(curve(None, rest))
    return scaling


def verdict(scaling: Scaling) -> str:
    """The whole report in one sentence."""
    total = scaling.predicted
    sentence = (
        f"At size {scaling.target:,}, compiling would take an estimated {duration(total.value)} "
        f"({span(total)})"
    )
    steep = next((curve for curve in scaling.curves if curve.growth.is_superlinear), None)
    if steep is None:
        return f"{sentence}; these runs show nothing to be superlinear."
    return (
        f"{sentence}, {duration(steep.predicted.value)} of it "
        f"in {steep.label}, which grows as n^{steep.growth.exponent.value:.1f}."
    )


def span(seconds: Estimate) -> str:
    return f"{duration(seconds.low)} to {duration(seconds.high)}"


def _advice(site: Site, build: Build) -> str:
    """For a site that the fit shows to be superlinear, whether or not one run has shown it."""
    if site.is_executor:
        return EXECUTOR_ADVICE
    for finding in build.findings:
        if finding.kind == SUPERLINEAR and finding.culprit == site.frame:
            return finding.advice
    bare = Finding(SUPERLINEAR, title="", evidence="", advice="", culprit=site.frame)
    return advice.with_advice(
        bare, [s for s in build.samples if site.frame in s.stack], build.process
    ).advice


def _doubts(scaling: Scaling) -> Iterator[str]:
    sizes, builds, total = scaling.sizes, scaling.builds, scaling.predicted
    if len({len(build.ops) for build in builds}) == 1:
        yield "every size built the same number of ops, so the size may not reach the model"
    if not builds[-1].samples:
        yield "the largest run has no stack samples, so its time cannot be split among sites"
    if builds[-1].compile_seconds < SHORT_SECONDS:
        yield "even the largest run is too short to show a trend well; try larger sizes"
    elif sizes[-1] < MIN_SPREAD * sizes[0]:
        yield f"the sizes are close together; make the largest {MIN_SPREAD} times the smallest"
    elif total.high > WIDE_RANGE * total.low:
        yield "the range is wide; one more size, larger than these, narrows it most"
