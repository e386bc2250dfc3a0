"""One model exported again and again, as at the end of each epoch."""

from __future__ import annotations

import collections
from typing import Iterator

from paddle_compile_hooks.shared.records import EXPORT
from profiler.analysis import wording
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.repetition import line_that_repeats
from profiler.analysis.findings import REPEATED_WORK, Finding, Plot
from profiler.analysis.stacks.samples import heaviest
from profiler.analysis.time.intervals import seconds_in

ADVICE = (
    "Only the weights have changed. Save those with `paddle.save(model.state_dict(), path)` as "
    "training goes, and call jit.save once, at the end."
)


def detect(case: Case) -> Iterator[Finding]:
    exports = collections.defaultdict(list)
    for span in case.process.spans:
        if span.detail.role == EXPORT and span.detail.cache is not None:
            ops = case.ops_between(span.start, span.end)
            built = [(op.type, op.shapes) for op in ops]
            exports[span.detail.cache, span.detail.subject].append((span, built))
    for (_, name), spans in exports.items():
        # One that builds nothing has found its program in to_static's cache.
        again = [
            span
            for index, (span, built) in enumerate(spans[1:], 1)
            if not built or any(built == earlier for _, earlier in spans[:index])
        ]
        slices = case.within(again)
        if not case.repeats_matter(slices, len(again)):
            continue
        costs = [seconds_in(case.within([span])) for span in again]
        site = heaviest((span.site, span.seconds) for span in again)
        each = wording.duration(sum(costs) / len(again))
        yield Finding(
            kind=REPEATED_WORK,
            rule="export-again",
            title=f"jit.save exported the same {name} {len(again) + 1:,} times",
            slices=slices,
            count=len(again),
            culprit=site,
            user_site=line_that_repeats(case, again) or site,
            evidence=f"Each export after the first took {each}, and wrote the same program again.",
            advice=ADVICE,
            plot=Plot("bars", "export", "seconds", tuple(enumerate(costs, 2))),
        )
