"""Packages that take long to import, and packages that Python compiles in each launch."""

from __future__ import annotations

import shlex
from typing import Iterator

from paddle_compile_hooks.shared.origins import USER
from profiler.analysis import wording
from profiler.analysis.detectors.advice import is_in_paddlex, with_fix
from profiler.analysis.detectors.case import Case, Precedence, detector
from profiler.analysis.detectors.thresholds import DELAY, Threshold
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.stacks.samples import heaviest, tally, user_site_in
from profiler.analysis.time.imports import PADDLE_PACKAGE, paths_in
from profiler.analysis.time.intervals import cut, merged, seconds_in
from profiler.analysis.time.slices import Activity, Slice
from profiler.capture.model import Frame

IMPORTS = Threshold(0.75, 0.1, of_start=True)
NAMED_PACKAGES = 5
LEAST_FOLDER_SHARE = 0.05

ADVICE = "Where the first result does not need a package, import it in the function that does."
PADDLEX_ADVICE = (
    "PaddleX imports these whether or not your pipeline uses them, so keep the process running, "
    "and give it many pages."
)
FIX_ADVICE = "Run with --fix, which spares the imports their garbage collection."


@detector(Precedence.BLOCKED)
def detect_missing_bytecode(case: Case) -> Iterator[Finding]:
    compiled = case.process.compiled
    times = merged(each[:2] for each in compiled)
    slices = [each for each in _importing(case) if any(cut(each[:2], times))]
    if not case.matters(slices, DELAY):
        return
    by_folder = tally((folder, end - start) for start, end, folder in compiled)
    least = LEAST_FOLDER_SHARE * seconds_in(times)
    folders = (shlex.quote(folder) for folder, seconds in by_folder.items() if seconds >= least)
    site = _asking_line(case, slices)
    yield Finding(
        kind=SLOW,
        rule="no-bytecode",
        title="Python compiles installed packages from source in each launch",
        slices=slices,
        count=len(compiled),
        culprit=site,
        user_site=site,
        evidence=(
            f"{wording.counted(len(compiled), 'module')} had no valid .pyc file, and none was "
            "written: the folder is read-only, or PYTHONDONTWRITEBYTECODE is set."
        ),
        advice=(
            f"Run `python -m compileall -q -j 0 {' '.join(folders)}` once, with this Python and "
            "with permission to write there. In an image, do that as it is built."
        ),
    )


@detector(Precedence.BLOCKED)
def detect(case: Case) -> Iterator[Finding]:
    slices = [each for each in _importing(case) if each.subject != PADDLE_PACKAGE]
    if not case.matters(slices, IMPORTS):
        return
    outermost = tally((each.subject, each.seconds) for each in slices)
    first, *others = outermost
    is_most = outermost[first] > seconds_in(slices) / 2
    site = _asking_line(case, [each for each in slices if each.subject == first])
    finding = Finding(
        kind=SLOW,
        rule="import",
        title=f"Importing {first}{'' if is_most or not others else ' and others'} takes long",
        slices=slices,
        culprit=site,
        user_site=site,
        evidence=f"Paddle's own import is not counted. {_costliest(case)}".strip(),
        advice=PADDLEX_ADVICE if is_in_paddlex(slices) else ADVICE,
    )
    yield with_fix(finding, "import-collection", FIX_ADVICE, case.process)


def _importing(case: Case) -> list[Slice]:
    return [s for s in case.unclaimed if s.activity is Activity.IMPORTING and s.is_before_result]


def _asking_line(case: Case, slices: list[Slice]) -> Frame | None:
    """The user's line that most of this time is under."""
    times, roots = merged(each[:2] for each in slices), case.build.imports
    sites = [(root.record.site, seconds_in(cut(root.record[1:3], times))) for root in roots]
    site = heaviest(pair for pair in sites if pair[1])
    return site if site and site.origin == USER else user_site_in(slices) or site


def _costliest(case: Case) -> str:
    """The packages with the most time of their own, each with the line that asked for it."""
    paths = paths_in(case.build.imports)
    nodes = [p[-1] for p in paths if all(n.record.package != PADDLE_PACKAGE for n in p)]
    sites = {node.record.package: node.record.site for node in reversed(nodes)}
    own = list(tally((node.record.package, node.own_seconds) for node in nodes).items())
    named = [
        f"{package} {wording.duration(seconds)} (from {sites[package].place})"
        for package, seconds in own[:NAMED_PACKAGES]
    ]
    return f"The costliest, each without what it imports: {', '.join(named)}." if named else ""
