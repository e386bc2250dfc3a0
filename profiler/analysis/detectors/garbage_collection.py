"""Time in Python's collector, by what set it off."""

from __future__ import annotations

import collections
import re
from typing import Iterator, Sequence

from paddle_compile_hooks.origins import LIBRARY, PADDLE, USER
from profiler.analysis import wording
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import COLLECTION_RULE, SLOW, Finding
from profiler.analysis.intervals import cut, merged
from profiler.analysis.model import COLLECTING, COLLECTOR
from profiler.analysis.samples import innermost, seconds_in, user_site_in
from profiler.capture.model import Frame, Sample

MIN_SECONDS = 0.5
MIN_SHARE = 0.15

FREEZE = (
    "Call `gc.freeze()` once the imports and the model are in place, so that later collections "
    "skip those objects."
)
PAUSE = "Call `gc.disable()` before this, and `gc.freeze()` and `gc.enable()` after it."

_COLLECTS = re.compile(r"\bcollect\(")


def detect(case: Case) -> Iterator[Accusation]:
    build = case.build
    compiling = [sample for sample in build.samples if sample.stack[-1] == COLLECTOR]
    for caller, samples in _by_caller(compiling, case).items():
        if seconds_in(samples) >= max(MIN_SECONDS, MIN_SHARE * build.compile_seconds):
            yield Accusation(_finding(caller, samples, case, is_compiling=True), samples)
    elsewhere = [
        sample._replace(phase="")
        for sample in case.starting
        if sample.phase == COLLECTING and not any(cut(sample[:2], build.stretches))
    ]
    for caller, samples in _by_caller(elsewhere, case).items():
        if case.delays_the_start(seconds_in(samples)):
            yield Accusation(_finding(caller, samples, case, is_compiling=False), samples)


def _by_caller(samples: Sequence[Sample], case: Case) -> dict[Frame | None, list[Sample]]:
    """By the line that called `gc.collect()`; under None, those that Python began by itself."""
    sources, found = case.build.process.sources, collections.defaultdict(list)
    for sample in samples:
        line = innermost(sample.stack, USER, PADDLE, LIBRARY)
        text = sources.get(line.file, {}).get(line.line, "") if line else ""
        found[line if _COLLECTS.search(text) else None].append(sample)
    return found


def _finding(
    caller: Frame | None, samples: list[Sample], case: Case, is_compiling: bool
) -> Finding:
    times = merged(case.build.process.collections)
    runs = {time for sample in samples for _, _, time in cut(sample[:2], times)}
    longest = wording.duration(max(end - start for start, end in runs))
    timed = f"Python's collector ran {wording.counted(len(runs), 'time')}, for up to {longest}."
    if caller is None:
        title = "Garbage collection, set off by the making of many objects, takes long"
        cause = "Python began each by itself; the line shown is where most of them struck."
        advice = FREEZE if is_compiling else PAUSE
    else:
        title = f"Garbage collection, which {wording.name_of(caller)} asks for, takes long"
        cause = "Each was a call of gc.collect(), which walks every object of the process."
        advice = FREEZE if caller.origin != USER else f"Collect less often, or not at all. {FREEZE}"
    return Finding(
        kind=SLOW,
        rule=COLLECTION_RULE,
        title=title,
        seconds=seconds_in(samples),
        count=len(runs),
        culprit=caller or user_site_in(samples),
        evidence=f"{timed} {cause}",
        advice=advice,
        is_compiling=is_compiling,
    )
