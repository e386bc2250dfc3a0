"""What the pytest fixture asserts. Each check returns why it fails, or None."""

from __future__ import annotations

import warnings
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence

import profiler
from profiler.analysis.findings import SUPERLINEAR
from profiler.analysis.model import Build, Profile
from profiler.analysis.time.intervals import seconds_in
from profiler.analysis.time.slices import Activity
from profiler.analysis.wording import duration, share, verdict
from profiler.compare.scaling import MIN_SPREAD, SHORT_SECONDS, Scaling, checked_sizes, scaling_of
from profiler.errors import ProfilerError

MIN_SAMPLED_SHARE = 0.5
SUSPICIOUS_EXPONENT = 1.5
SUSPICIOUS_SHARE = 0.1


def within(build: Callable[[], object], seconds: float, folder: Path, **options: Any) -> str | None:
    if not seconds > 0:
        raise ProfilerError(f"a budget is a number of seconds above 0, not {seconds!r}")
    failure = why_not_within(_profiled(build, folder, options), seconds)
    return failure and f"{failure}\nReport: {folder / 'report.html'}"


def why_not_within(profile: Profile, seconds: float) -> str | None:
    """A build's waits count too, or the answer would depend on whether a sample saw them."""
    build = profile.slowest
    waits = (s for s in build.ledger.slices if s.activity is Activity.WAITING and s.phase)
    spent = build.compile_seconds + seconds_in(waits)
    if not spent:
        return "the budget could not be checked: no graph was built"
    if spent <= seconds:
        return None
    excess = f"compiling took {duration(spent)}, over the budget of {duration(seconds)}"
    cause = [verdict(profile)] if profile.findings else []
    return "\n".join([excess, *cause])


def linear(
    build: Callable[[int], object], sizes: Sequence[int], folder: Path, **options: Any
) -> str | None:
    sizes = checked_sizes(sizes)
    if sizes[-1] < MIN_SPREAD * sizes[0]:
        raise ProfilerError(f"make the largest size at least {MIN_SPREAD} times the smallest")
    build(sizes[0])  # what only a first build pays for would flatten the curve
    runs = {n: _profiled(partial(build, n), folder / f"size-{n}", options) for n in sizes}
    failure = why_not_linear(runs)
    return failure and f"{failure}\nReports: {folder}"


def why_not_linear(runs: Mapping[int, Profile]) -> str | None:
    """The runs are by size, the smallest first."""
    obstacle = _obstacle([profile.slowest for profile in runs.values()])
    if obstacle:
        return f"linearity could not be checked: {obstacle}"
    scaling = scaling_of(runs, max(runs))
    evidence = list(_evidence(scaling))
    if evidence:
        return "\n".join(["the build is superlinear", *evidence])
    _warn_of_doubts(scaling)
    return None


def _profiled(build: Callable[[], object], folder: Path, options: dict[str, Any]) -> Profile:
    with profiler.profile(folder, **{"quiet": True, **options}) as result:
        build()
    return result._profile


def _obstacle(builds: list[Build]) -> str | None:
    first, last = builds[0], builds[-1]
    if not all(build.ops for build in builds):
        return "no op was built"
    if len(last.ops) <= len(first.ops):
        return "the largest size built no more ops than the smallest"
    if _adds_to_one_program(builds):
        return "each build added to the program of the one before; build into a new Program"
    if last.compile_seconds < SHORT_SECONDS:
        return f"the largest build took only {duration(last.compile_seconds)}; use larger sizes"
    sampled = sum(sample.seconds for sample in last.samples)
    if sampled < MIN_SAMPLED_SHARE * last.compile_seconds:
        covered = share(sampled, last.compile_seconds)
        return "; ".join([f"stack samples cover {covered} of the build", *last.process.notes])
    return None


def _adds_to_one_program(builds: list[Build]) -> bool:
    """Whether each build began its largest block where the one before had left it."""
    sizes = []
    for build in builds:
        largest = max(build.ops, key=lambda op: op.block_size).block
        sizes.append([op.block_size for op in build.ops if op.block == largest])
    return all(min(later) > max(earlier) for earlier, later in zip(sizes, sizes[1:]))


def _evidence(scaling: Scaling) -> Iterator[str]:
    for curve in scaling.curves:
        if curve.growth.is_superlinear:
            times = ", ".join(f"{duration(s)} at {n}" for n, s in zip(scaling.sizes, curve.seconds))
            yield f"{curve.label} grows as n^{curve.growth.exponent.value:.1f}: {times}"
    for finding in scaling.builds[-1].findings:
        if finding.kind == SUPERLINEAR:
            yield f"{finding.title} ({finding.culprit}). {finding.evidence} {finding.advice}"


def _warn_of_doubts(scaling: Scaling) -> None:
    least = SUSPICIOUS_SHARE * scaling.builds[-1].compile_seconds
    for curve in scaling.curves:
        exponent = curve.growth.exponent.value
        if exponent >= SUSPICIOUS_EXPONENT and curve.seconds[-1] >= least:
            warnings.warn(
                f"{curve.label} may grow as n^{exponent:.1f}, but noise could explain it; "
                "larger sizes would tell",
                stacklevel=1,
            )
