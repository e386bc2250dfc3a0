"""A line of the script, or of its data loading, that holds up the first result."""

from __future__ import annotations

import collections
from typing import Iterator

from paddle_compile_hooks.origins import USER
from profiler.analysis import wording
from profiler.analysis.activities import DATA, LOADING, SCRIPT
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.samples import heaviest, innermost, seconds_in, unit_of

MIN_SECONDS = 3.0  # every job has some of this work, and most of it is as it should be
MIN_SHARE = 0.25

ADVICE = {
    SCRIPT: "If the result is the same in each run, keep it in a file and load that.",
    DATA: "Prepare the data beforehand, or give the loader more workers with `num_workers`.",
    LOADING: "Keep the checkpoint on a local disk, and load only what is needed of it.",
}


def detect(case: Case) -> Iterator[Accusation]:
    blocked = {sample.stack for sample in case.waits}
    by_function = collections.defaultdict(list)
    for sample in case.starting:
        line = innermost(sample.stack, USER) if sample.phase in ADVICE else None
        if line is not None and sample.stack not in blocked:
            by_function[unit_of(line), sample.phase].append((line, sample._replace(phase="")))
    for (_, part), lines in by_function.items():
        samples = [sample for _, sample in lines]
        culprit = heaviest((line, sample.seconds) for line, sample in lines)
        if culprit and seconds_in(samples) >= max(
            MIN_SECONDS, MIN_SHARE * case.build.startup_seconds
        ):
            finding = Finding(
                kind=SLOW,
                title=f"{wording.name_of(culprit)} takes long before the first result",
                seconds=seconds_in(samples),
                culprit=culprit,
                evidence=f"Nothing was compiled in this time; it is counted under “{part}”.",
                advice=ADVICE[part],
                is_compiling=False,
            )
            yield Accusation(finding, samples)
