"""Two runs side by side. The figures are of each run's slowest process."""

from __future__ import annotations

import collections
import itertools
from dataclasses import dataclass
from typing import Mapping, NamedTuple, TypeVar

from profiler.analysis.findings import HAZARD, Finding
from profiler.analysis.model import Build, Profile
from profiler.analysis.stacks.samples import function_of
from profiler.analysis.wording import differing_fixes, duration
from profiler.compare import sites
from profiler.compare.programs import Sameness, sameness
from profiler.compare.sites import Site

Key = TypeVar("Key")

# Two runs of one script differ by about this much.
NOISE_SHARE = 0.1
NOISE_SECONDS = 0.05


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


class FindingChange(NamedTuple):
    before: Finding | None
    after: Finding | None

    @property
    def status(self) -> str:
        return "gone" if self.after is None else "new" if self.before is None else "remains"

    @property
    def latest(self) -> Finding:
        finding = self.after or self.before
        assert finding is not None
        return finding

    @property
    def seconds(self) -> Change:
        return Change(*(finding.seconds if finding else None for finding in self))


@dataclass
class Comparison:
    before: Profile
    after: Profile
    compile_seconds: Change
    ops: Change
    phases: dict[str, Change]
    sites: dict[Site, Change]  # these two: the largest change first
    op_types: dict[str, Change]  # only those whose count changed
    findings: list[FindingChange]
    program: Sameness
    notes: list[str]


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
        phases=_paired(old.phases, new.phases),
        sites=_ranked(_paired(*splits)),
        op_types=_ranked({type: change for type, change in op_types.items() if change.difference}),
        findings=_matched(before.findings, after.findings),
        program=sameness(before, after),
        notes=_notes(before, after),
    )


def verdict(comparison: Comparison) -> str:
    """The whole report in one sentence, after any warning about a fix."""
    warnings = differing_fixes([*comparison.before.comparisons, *comparison.after.comparisons])
    return " ".join([*warnings, _conclusion(comparison)])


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


def _op_counts(build: Build) -> dict[str, int] | None:
    return None if build.process.attached else collections.Counter(op.type for op in build.ops)


def _op_total(build: Build) -> int | None:
    return None if build.process.attached else build.op_total


def _paired(
    before: Mapping[Key, float] | None, after: Mapping[Key, float] | None
) -> dict[Key, Change]:
    """A side that is None was not measured. A key that a measured side lacks is 0 there."""
    return {
        key: Change(*(None if side is None else side.get(key, 0) for side in (before, after)))
        for key in [*(before or ()), *(after or ())]
    }


def _ranked(changes: dict[Key, Change]) -> dict[Key, Change]:
    return dict(sorted(changes.items(), key=lambda item: -abs(item[1].difference or 0)))


def _matched(before: list[Finding], after: list[Finding]) -> list[FindingChange]:
    """Pairs findings by function, since an edit moves lines and evidence may differ."""
    sides: dict[object, tuple[list[Finding], list[Finding]]] = {}
    for side, findings in enumerate((before, after)):
        for finding in findings:
            place = finding.culprit and function_of(finding.culprit)
            key = place, finding.rule if finding.kind == HAZARD or not place else None
            sides.setdefault(key, ([], []))[side].append(finding)
    return [
        FindingChange(*pair) for both in sides.values() for pair in itertools.zip_longest(*both)
    ]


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
