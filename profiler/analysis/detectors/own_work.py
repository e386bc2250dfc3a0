"""A line of the script, or of its data loading, that holds up the first result."""

from __future__ import annotations

import collections
from typing import Iterator

from paddle_compile_hooks.shared.origins import USER
from profiler.analysis import wording
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.stacks.samples import heaviest, innermost, unit_of
from profiler.analysis.time.slices import Activity

ADVICE = {
    Activity.SCRIPT: "If the result is the same in each run, keep it in a file and load that.",
    Activity.DATA: "Prepare the data beforehand, or give the loader more `num_workers`.",
    Activity.LOADING: "Keep the checkpoint on a local disk, and load only what is needed of it.",
}


def detect(case: Case) -> Iterator[Finding]:
    by_function = collections.defaultdict(list)
    for each in case.unclaimed:
        line = innermost(each.stack, USER) if each.activity in ADVICE else None
        if line is not None and each.is_before_result:
            by_function[unit_of(line), each.activity].append((line, each))
    for (_, activity), lines in by_function.items():
        slices = [each for _, each in lines]
        culprit = heaviest((line, each.seconds) for line, each in lines)
        if culprit and case.matters(slices, Threshold.OWN_WORK):
            yield Finding(
                kind=SLOW,
                title=f"{wording.name_of(culprit)} takes long before the first result",
                slices=slices,
                culprit=culprit,
                evidence=f"Nothing was compiled in this time. It counts as “{activity.value}”.",
                advice=ADVICE[activity],
            )
