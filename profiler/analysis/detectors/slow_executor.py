"""A first `Executor.run` that compiles for long. One run cannot show that C++ is superlinear."""

from __future__ import annotations

from typing import Iterator

from profiler.analysis import wording
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.first_runs import EXECUTE, first_compiles
from profiler.analysis.samples import dominant_frame, during, seconds_in

MIN_SECONDS = 0.5
MIN_SHARE = 0.1

ADVICE = (
    "This is the executor's C++ analysis, whose cost can grow faster than the op count; "
    "`paddle-compile-prof scale` shows whether it does here. Fewer ops help: roll repeated steps "
    "into a while_loop, or prune what is not fetched."
)


def detect(case: Case) -> Iterator[Accusation]:
    build = case.build
    for span, run in zip(first_compiles(build), build.first_runs):
        samples = case.samples_during([span])
        seconds = sum(part for name, part in run.parts if name != EXECUTE)
        seconds -= seconds_in(during(span, build.samples)) - seconds_in(samples)  # named already
        if seconds < max(MIN_SECONDS, MIN_SHARE * build.compile_seconds):
            continue
        facts = [
            f"{wording.duration(part)} to {name}"
            for name, part in run.parts
            if seconds / 20 < part <= seconds
        ]
        if run.memory_growth is not None:
            facts.append(f"memory grew by {wording.size(run.memory_growth)}")
        if run.native_function is not None:
            facts.append(f"most in {run.native_function}")
        finding = Finding(
            kind=SLOW,
            rule="first-run",
            title="The first Executor.run"
            + (f" of {run.ops:,} ops" if run.ops else "")
            + " compiles for long",
            phase="executor",
            seconds=seconds,
            culprit=dominant_frame(samples) or run.site,
            user_site=run.site,
            evidence="; ".join(facts) + ".",
            advice=ADVICE
            + ("" if build.process.native or build.passes else " --native names the C++ function."),
        )
        yield Accusation(finding, samples)
