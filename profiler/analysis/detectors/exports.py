"""One model exported again and again, as at the end of each epoch."""

from __future__ import annotations

import collections
from typing import Iterator

from paddle_compile_hooks.records import EXPORT
from profiler.analysis import wording
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import REPEATED_WORK, Finding, Plot
from profiler.analysis.repetition import line_that_repeats
from profiler.analysis.samples import heaviest

MIN_REPEATS = 2
MIN_SECONDS = 0.1  # as for recompiles: the cost returns for as long as the job runs

ADVICE = (
    "Only the weights have changed. Save those with `paddle.save(model.state_dict(), path)` as "
    "training goes, and call jit.save once, at the end."
)


def detect(case: Case) -> Iterator[Accusation]:
    exports = collections.defaultdict(list)
    for span in case.spans:
        if span.detail.role == EXPORT and span.detail.cache is not None:
            ops = case.build.ops[case.ops_before(span.start) : case.ops_before(span.end)]
            built = [(op.type, op.shapes) for op in ops]
            exports[span.detail.cache, span.detail.subject].append((span, built))
    for (_, name), spans in exports.items():
        # One that builds nothing has found its program in to_static's cache.
        again = [
            span
            for index, (span, built) in enumerate(spans[1:], 1)
            if not built or any(built == earlier for _, earlier in spans[:index])
        ]
        seconds = sum(span.seconds for span in again)
        if len(again) < MIN_REPEATS or seconds < MIN_SECONDS:
            continue
        site = heaviest((span.site, span.seconds) for span in again)
        each = wording.duration(seconds / len(again))
        finding = Finding(
            kind=REPEATED_WORK,
            rule="export-again",
            title=f"jit.save exported the same {name} {len(again) + 1:,} times",
            phase="to_static",
            seconds=seconds,
            count=len(again),
            culprit=site,
            user_site=line_that_repeats(case, again) or site,
            evidence=f"{len(again):,} exports, at {each} each, wrote the same program again.",
            advice=ADVICE,
            plot=Plot("bars", "export", "seconds", tuple(enumerate((s.seconds for s in again), 2))),
        )
        yield Accusation(finding, case.samples_during(again), again)
