"""Time in Python's collector, by what set it off."""

from __future__ import annotations

import re
from typing import Iterator

from paddle_compile_hooks.shared.origins import LIBRARY, PADDLE, USER
from profiler.analysis import wording
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import COLLECTION_RULE, SLOW, Finding
from profiler.analysis.stacks.samples import grouped, innermost, user_site_in
from profiler.analysis.time.intervals import cut, merged
from profiler.analysis.time.slices import Activity, Slice
from profiler.capture.model import Frame

FREEZE = (
    "Call `gc.freeze()` once the imports and the model are in place, so that later collections "
    "skip those objects."
)
PAUSE = "Call `gc.disable()` before this, and `gc.freeze()` and `gc.enable()` after it."

_COLLECTS = re.compile(r"\bcollect\(")


def detect(case: Case) -> Iterator[Finding]:
    if case.build.is_without_a_model:
        return
    collecting = (s for s in case.unclaimed if s.activity is Activity.COLLECTING)
    groups = grouped(collecting, lambda each: (_caller(each, case), each.is_compile_time))
    for (caller, is_compiling), slices in groups.items():
        slices = [each for each in slices if is_compiling or each.is_before_result]
        if case.matters(slices, Threshold.COLLECTING if is_compiling else Threshold.DELAY):
            yield _finding(caller, slices, case)


def _caller(each: Slice, case: Case) -> Frame | None:
    """The line that called `gc.collect()`, or None where Python began by itself."""
    line = innermost(each.stack, USER, PADDLE, LIBRARY)
    text = case.process.sources.get(line.file, {}).get(line.line, "") if line else ""
    return line if _COLLECTS.search(text) else None


def _finding(caller: Frame | None, samples: list[Slice], case: Case) -> Finding:
    times = merged(case.process.collections)
    runs = {time for sample in samples for _, _, time in cut(sample[:2], times)}
    longest = wording.duration(max(end - start for start, end in runs))
    timed = f"Python's collector ran {wording.counted(len(runs), 'time')}, for up to {longest}."
    if caller is None:
        title = "Garbage collection, set off by the making of many objects, takes long"
        cause = "Python began each by itself; the line shown is where most of them struck."
        advice = FREEZE if samples[0].is_compile_time else PAUSE
    else:
        title = f"Garbage collection, which {wording.name_of(caller)} asks for, takes long"
        cause = "Each was a call of gc.collect(), which walks every object of the process."
        advice = FREEZE if caller.origin != USER else f"Collect less often, or not at all. {FREEZE}"
    return Finding(
        kind=SLOW,
        rule=COLLECTION_RULE,
        title=title,
        slices=samples,
        count=len(runs),
        culprit=caller or user_site_in(samples),
        evidence=f"{timed} {cause}",
        advice=advice,
    )
