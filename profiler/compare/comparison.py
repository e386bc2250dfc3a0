"""Two runs side by side. The figures are of each run's slowest process."""

from __future__ import annotations

import collections
import itertools
import math
from dataclasses import dataclass
from typing import Hashable, Mapping, NamedTuple, Sequence, TypeVar

from paddle_compile_hooks.shared.records import FINISHED
from profiler.analysis.findings import HAZARD, Finding
from profiler.analysis.model import Build, Profile
from profiler.analysis.time.breakdowns import large_imports, startup_of
from profiler.analysis.time.intervals import seconds_in
from profiler.analysis.time.slices import Slice
from profiler.analysis.wording import differing_fixes, duration, how_it_ended
from profiler.capture.model import Frame, Stack
from profiler.compare import sites
from profiler.compare.growth import SAMPLE_SECONDS
from profiler.compare.programs import Sameness, sameness
from profiler.compare.sites import Site, code_of

Key = TypeVar("Key")

# Two runs of one script differ by about this much.
NOISE_SHARE = 0.1
NOISE_SECONDS = 0.05
NOISE_DEVIATIONS = 3  # of a count of samples


class Change(NamedTuple):
    """One figure in both runs. None was not measured."""

    before: float | None
    after: float | None

    @property
    def difference(self) -> float | None:
        return None if self.before is None or self.after is None else self.after - self.before

    @property
    def percent(self) -> float | None:
        if self.difference is None or not self.before:
            return None
        return 100 * self.difference / self.before

    @property
    def exceeds_noise(self) -> bool:
        """Whether two times differ by more than two runs of one script do."""
        return abs(self.difference or 0) > max(NOISE_SECONDS, NOISE_SHARE * (self.before or 0))

    @property
    def exceeds_sampling_noise(self) -> bool:
        """The same for times that were sampled, in which a few samples more or less are chance."""
        deviation = math.sqrt(SAMPLE_SECONDS * sum(filter(None, self)))
        return self.exceeds_noise and abs(self.difference or 0) > NOISE_DEVIATIONS * deviation


class FindingChange(NamedTuple):
    status: str  # "gone", "new", "remains", or "unknown" where a run may not have got that far
    before: Finding | None
    after: Finding | None
    seconds: Change  # in the code that it blames, also in a run where that is no finding

    @property
    def latest(self) -> Finding:
        finding = self.after or self.before
        assert finding is not None
        return finding


@dataclass
class Comparison:
    before: Profile
    after: Profile
    compile_seconds: Change
    ops: Change
    launch_seconds: Change  # to the first result
    launch_parts: dict[str, Change]
    phases: dict[str, Change]
    passes: dict[str, Change]  # these three: the largest change first
    sites: dict[Site, Change]
    op_types: dict[str, Change]  # only those whose count changed
    findings: list[FindingChange]
    program: Sameness
    notes: list[str]

    @property
    def cut_short(self) -> list[str]:
        """A sentence for each run that has not finished, and whose times are so only a part."""
        runs = {"before": self.before.ending, "after": self.after.ending}
        return [
            f"The run {name} {how_it_ended(ending)}."
            for name, ending in runs.items()
            if ending.kind != FINISHED
        ]


def compare(before: Profile, after: Profile) -> Comparison:
    builds = old, new = before.slowest, after.slowest
    old_types, new_types = map(_op_counts, builds)
    op_types = _paired(old_types, new_types)
    splits = [split if b.samples else None for b, split in zip(builds, sites.by_function(builds))]
    return Comparison(
        before,
        after,
        compile_seconds=Change(old.compile_seconds, new.compile_seconds),
        ops=Change(*map(_op_total, builds)),
        launch_seconds=Change(*map(_launch_seconds, builds)),
        launch_parts=_launch_parts(builds),
        phases=_paired(old.phases, new.phases),
        passes=_ranked(_paired(*map(_pass_seconds, builds))),
        sites=_ranked(_paired(*splits)),
        op_types=_ranked({type: change for type, change in op_types.items() if change.difference}),
        findings=_matched(before, after),
        program=sameness(before, after),
        notes=_notes(before, after),
    )


def verdict(comparison: Comparison) -> str:
    """The whole report in a sentence or two, after any warning about a fix."""
    sentences = differing_fixes([*comparison.before.comparisons, *comparison.after.comparisons])
    if comparison.cut_short:
        return " ".join([*sentences, *comparison.cut_short, "So the times cannot be compared."])
    sentences.append(_conclusion(comparison))
    launch = comparison.launch_seconds
    if launch.exceeds_noise:
        old, new = map(duration, launch)
        sentences.append(f"The launch to the first result went from {old} to {new}.")
    return " ".join(sentences)


def _conclusion(comparison: Comparison) -> str:
    change = comparison.compile_seconds
    before, after = comparison.before.slowest, comparison.after.slowest
    old, new = before.compile_seconds, after.compile_seconds
    times = f"from {duration(old)} to {duration(new)}"
    if not old or not new:
        return f"{'Only one run' if old or new else 'Neither run'} has any compile time."
    if change.exceeds_noise:
        ratio = f"{old / new:.1f}× faster" if new < old else f"{new / old:.1f}× slower"
        sentence = f"Compile time {'fell' if new < old else 'rose'} {times}, {ratio}"
    else:
        sentence = f"Compile time went {times}, which is within the noise of two runs"
    endings = {True: "; the ops are the same.", False: "; the programs differ.", None: "."}
    return sentence + endings[comparison.program.same]


def _launch_seconds(build: Build) -> float | None:
    return build.startup.seconds if build.startup and build.startup.has_result else None


def _launch_parts(builds: Sequence[Build]) -> dict[str, Change]:
    """The parts of both launches. An import that is large in either is named in both."""
    packages = {package for build in builds for package in large_imports(build.ledger)}
    return _paired(*(startup_of(b.ledger, packages).parts if b.startup else None for b in builds))


def _pass_seconds(build: Build) -> dict[str, float] | None:
    seconds = {each.name: each.seconds for each in build.passes}
    return seconds if seconds or build.process.cpp_is_timed else None


def _op_counts(build: Build) -> dict[str, int] | None:
    return None if build.process.attached else collections.Counter(op.type for op in build.ops)


def _op_total(build: Build) -> int | None:
    return None if build.process.attached else build.op_total


def _paired(
    before: Mapping[Key, float] | None, after: Mapping[Key, float] | None
) -> dict[Key, Change]:
    """Each key's change. A side that is None was not measured; a key that it lacks counts as 0."""
    return {
        key: Change(*(None if side is None else side.get(key, 0) for side in (before, after)))
        for key in [*(before or ()), *(after or ())]
    }


def _ranked(changes: dict[Key, Change]) -> dict[Key, Change]:
    return dict(sorted(changes.items(), key=lambda item: -abs(item[1].difference or 0)))


def _matched(before: Profile, after: Profile) -> list[FindingChange]:
    """Pairs findings by function, since an edit moves lines and evidence may differ."""
    sides: dict[object, tuple[list[Finding], list[Finding]]] = {}
    for side, profile in enumerate((before, after)):
        for finding in profile.findings:
            place = _blamed_code(finding)
            key = place, finding.rule if finding.kind == HAZARD or not place else None
            sides.setdefault(key, ([], []))[side].append(finding)
    pairs = (pair for both in sides.values() for pair in itertools.zip_longest(*both))
    return [_finding_change(old, new, before, after) for old, new in pairs]


def _blamed_code(finding: Finding) -> Frame | None:
    """The culprit's function. None where the culprit is just the line that was busiest."""
    culprit = finding.culprit
    if culprit is None or finding.place:
        return None
    return code_of(culprit)


def _finding_change(
    old: Finding | None, new: Finding | None, before: Profile, after: Profile
) -> FindingChange:
    """What became of a finding. Its seconds decide, since it comes and goes with its share."""
    findings = [finding for finding in (old, new) if finding]
    like = _seconds_on_same_work(findings, before), _seconds_on_same_work(findings, after)
    seconds = Change(*(own.seconds if own and s is None else s for own, s in zip((old, new), like)))
    status, lacking = ("gone", after) if old else ("new", before)
    rise = seconds.difference
    has_moved = rise is None or (seconds.exceeds_noise and (rise > 0) == (old is None))
    if old and new:
        status = "remains"
    elif lacking.ending.kind != FINISHED:
        status = "unknown"
    elif not has_moved and findings[0].kind != HAZARD:
        status = "remains"
    return FindingChange(status, old, new, seconds)


def _seconds_on_same_work(findings: Sequence[Finding], profile: Profile) -> float | None:
    """The most that a process of this run spent on the work that findings of one culprit claim."""
    claimed = [each for finding in findings for each in finding.slices]
    culprit = _blamed_code(findings[0])
    if all(each.stage for each in claimed):
        builds = [build for build in profile.builds if claimed and _pass_seconds(build) is not None]
    else:
        builds = [build for build in profile.builds if build.process.samples or not culprit]
    calls: dict[int, Stack] = {}  # by a stack's id

    def work_of(each: Slice) -> Hashable:
        if each.stage:
            return each.stage.label, each.is_compile_time
        if id(each.stack) not in calls:
            calls[id(each.stack)] = _call_from(culprit, each.stack) if culprit else ()
        return each.phase, each.activity, each.span and each.span.label, calls[id(each.stack)]

    work = set(map(work_of, claimed))
    spent = (seconds_in(s for s in build.ledger.slices if work_of(s) in work) for build in builds)
    return max(spent, default=None)


def _call_from(culprit: Frame, stack: Stack) -> Stack:
    """The culprit's function and what that calls, or the whole of a stack that lacks it."""
    code = tuple(map(code_of, stack))
    depths = [depth for depth, frame in enumerate(code) if frame == culprit]
    return code[depths[-1] : depths[-1] + 2] if depths else code


def _notes(before: Profile, after: Profile) -> list[str]:
    old, new = before.slowest.process, after.slowest.process
    settings = {
        **{name: (version, new.versions.get(name)) for name, version in old.versions.items()},
        "the sampler": (old.sampler, new.sampler),
        "--native": tuple("on" if process.native else "off" for process in (old, new)),
        "the host": (old.host, new.host),
    }
    notes = [
        f"{name} was {was or 'unknown'} before and {now or 'unknown'} after"
        for name, (was, now) in settings.items()
        if was != now
    ]
    for name, profile in (("before", before), ("after", after)):
        notes += [f"in the run {name}, {note}" for note in profile.notes]
        if len(profile.builds) > 1:
            slowest = f"{profile.slowest.label}, the slowest of {len(profile.builds)}"
            notes.append(f"the figures {name} are of {slowest}")
    return notes
