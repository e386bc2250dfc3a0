"""Misses of the caches of `to_static` and SOT, and the value that changed."""

from __future__ import annotations

from typing import Iterator

from profiler.analysis import wording
from profiler.analysis.detectors.case import Case
from profiler.analysis.findings import RECOMPILE_RULE, REPEATED_WORK, Finding, Plot
from profiler.analysis.stacks.samples import heaviest
from profiler.analysis.time.intervals import seconds_in
from profiler.analysis.tracing import tracing_of

ADVICE = (
    "Give to_static an input_spec with None for each size that varies, and pass values that "
    "change as tensors, not as Python numbers or objects."
)


def detect(case: Case) -> Iterator[Finding]:
    tracing = tracing_of(case)
    for name, again, change, _ in tracing.retraces if tracing else ():
        costs = [seconds_in(case.within([span])) for span in again]
        # One of them may be for evaluation, which needs a graph of its own.
        spared = costs.index(max(costs))
        avoidable = again[:spared] + again[spared + 1 :]
        if not case.repeats_matter(case.within(avoidable), len(again)):
            continue
        site = heaviest((span.site, 1) for span in again)
        yield Finding(
            kind=REPEATED_WORK,
            rule=RECOMPILE_RULE,
            title=f"to_static compiled {name} again {wording.counted(len(again), 'time')}",
            slices=case.within(again),
            count=len(again),
            culprit=site,
            user_site=site,
            evidence=f"{wording.counted(len(again), 'cache miss', 'es')}. {change}",
            advice=ADVICE,
            plot=Plot("bars", "cache miss", "seconds", tuple(enumerate(costs, 1))),
        )
