"""A first `Executor.run` that compiles for long. One run cannot show that C++ is superlinear."""

from __future__ import annotations

from typing import Iterator, Sequence

from profiler.analysis import wording
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.first_runs import EXECUTE, first_compiles, running
from profiler.analysis.samples import dominant_frame, during, seconds_in
from profiler.analysis.stages import stage_in
from profiler.capture.model import Frame, Sample

MIN_SECONDS = 0.5
MIN_SHARE = 0.1
NAMED_PARTS = 5

ADVICE = (
    "Fewer ops help the executor: roll repeated steps into a while_loop, or prune what is not "
    "fetched. `paddle-compile-prof scale` shows how its cost grows with the model."
)


def detect(case: Case) -> Iterator[Accusation]:
    build = case.build
    for span, run in zip(first_compiles(build), build.first_runs):
        whole, samples = during(span, build.samples), case.samples_during([span])
        seconds = sum(part for name, part in run.parts if name != EXECUTE)
        seconds -= seconds_in(whole) - seconds_in(samples)  # named already
        if seconds < max(MIN_SECONDS, MIN_SHARE * build.compile_seconds):
            continue
        named = {running(stage.function) for stage in _stages(whole) - _stages(samples)}
        parts = [(part, name) for name, part in run.parts if name not in (EXECUTE, *named)]
        facts = [
            f"{wording.duration(part)} to {name}"
            for part, name in sorted(parts, reverse=True)[:NAMED_PARTS]
            if seconds / 20 < part
        ]
        if run.memory_growth is not None:
            facts.append(f"memory grew by {wording.size(run.memory_growth)}")
        if run.native_function is not None:
            facts.append(f"most in {run.native_function}")
        finding = Finding(
            kind=SLOW,
            rule="first-run",
            title=("The rest of the first Executor.run" if named else "The first Executor.run")
            + (f" of {run.ops:,} ops" if run.ops else "")
            + " compiles for long",
            phase="executor",
            seconds=seconds,
            culprit=dominant_frame(samples) or run.site,
            user_site=run.site,
            evidence="; ".join(facts) + ".",
            advice=ADVICE
            + (
                ""
                if build.process.native or build.process.cpp_is_timed
                else " --native names the C++ function."
            ),
        )
        yield Accusation(finding, samples)


def _stages(samples: Sequence[Sample]) -> set[Frame]:
    return set(filter(None, (stage_in(sample.stack) for sample in samples)))
