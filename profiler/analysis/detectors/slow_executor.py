"""A first `Executor.run` that compiles for long. One run cannot show that C++ is superlinear."""

from __future__ import annotations

from typing import Iterator

from profiler.analysis import wording
from profiler.analysis.detectors.advice import EXECUTOR_ADVICE
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import FIRST_RUN_RULE, SLOW, Finding
from profiler.analysis.stacks.samples import dominant_frame
from profiler.analysis.time.breakdowns import first_compiles, first_run

NAMED_PARTS = 5


def detect(case: Case) -> Iterator[Finding]:
    ledger, process = case.build.ledger, case.process
    for span in first_compiles(case.build):
        slices = case.within([span])
        if not case.matters(slices, Threshold.STEP):
            continue
        run = first_run(span, slices, ledger)
        facts = [
            f"{wording.duration(part)} to {name}"
            for name, part in sorted(run.parts, key=lambda part: -part[1])[:NAMED_PARTS]
            if part > run.seconds / 20
        ]
        if run.memory_growth is not None:
            facts.append(f"memory grew by {wording.size(run.memory_growth)}")
        if run.native_function is not None:
            facts.append(f"most in {run.native_function}")
        is_whole = len(slices) == sum(each.is_compile_time for each in ledger.within([span]))
        subject = "The first Executor.run" if is_whole else "The rest of the first Executor.run"
        hint = "" if process.native or process.cpp_is_timed else " --native names the C++ function."
        yield Finding(
            kind=SLOW,
            rule=FIRST_RUN_RULE,
            title=subject + (f" of {run.ops:,} ops" if run.ops else "") + " compiles for long",
            slices=slices,
            culprit=dominant_frame(slices) or run.site,
            user_site=run.site,
            evidence="; ".join(facts) + ".",
            advice=EXECUTOR_ADVICE + hint,
        )
