"""The cache's own work, for which neither Paddle's passes nor the script is to blame."""

from __future__ import annotations

from typing import Iterator

from paddle_compile_hooks.shared.records import CACHE_HIT
from profiler.analysis import wording
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import CACHE_RULE, SLOW, Finding
from profiler.analysis.stacks.samples import grouped
from profiler.analysis.time.intervals import between

# Each has its title, what the cache did, and its advice.
_HIT = (
    "Loading {} from the cache takes long",
    "Each model's files were hashed, and its stored program and weights were read.",
    "This grows with the size of the weights. Only a process that keeps running saves it.",
)
_MISS = (
    "Storing {} in the cache takes long",
    "Each model's files were hashed, and its entry was written, loaded back and compared.",
    "Only a miss costs this. If the next launch misses too, its report gives the cause.",
)


def detect(case: Case) -> Iterator[Finding]:
    served = (each for each in case.process.predictors if each.cache_work)
    for is_hit, predictors in grouped(served, lambda each: each.cache == CACHE_HIT).items():
        work = (between(*part, case.unclaimed) for each in predictors for part in each.cache_work)
        slices = [each for part in work for each in part if each.is_compile_time]
        if case.matters(slices, Threshold.STEP):
            title, evidence, advice = _HIT if is_hit else _MISS
            yield Finding(
                kind=SLOW,
                rule=CACHE_RULE,
                title=title.format(wording.counted(len(predictors), "predictor")),
                slices=slices,
                count=len(predictors),
                culprit=predictors[0].site,
                user_site=predictors[0].site,
                evidence=evidence,
                advice=advice,
            )
