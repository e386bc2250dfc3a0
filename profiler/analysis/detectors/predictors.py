"""A predictor that is made again from the same files, or whose making is slow as a whole."""

from __future__ import annotations

import collections
from typing import Iterator

from paddle_compile_hooks.known_stalls import ANY_START, MADE_AGAIN
from paddle_compile_hooks.records import PREDICTOR
from profiler.analysis import wording
from profiler.analysis.advice import remedy_for
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import REPEATED_WORK, SLOW, Finding, Plot
from profiler.analysis.intervals import cut
from profiler.analysis.repetition import line_that_repeats
from profiler.analysis.samples import heaviest, seconds_in, tally
from profiler.analysis.stages import stage_in
from profiler.capture.model import Span

MIN_REPEATS = 2
MIN_SECONDS = 0.1  # as for recompiles: the cost returns for as long as the job runs
MIN_SLOW_SECONDS = 0.5
MIN_SLOW_SHARE = 0.1
NAMED_STAGES = 4


def detect_repeats(case: Case) -> Iterator[Accusation]:
    made = _made(case)
    # What a predictor compiles in its first run follows its making, until the next is made.
    ends = dict(zip((span.id for span in made), [*(s.start for s in made[1:]), float("inf")]))
    stretches = [stretch for stretch in case.build.stretches if stretch.phase == "predictor"]
    by_files = collections.defaultdict(list)
    for span in made:
        by_files[span.detail.subject].append(span)
    for files, (_, *again) in by_files.items():
        lives = [(span.start, ends[span.id]) for span in again]
        costs = [sum(end - start for start, end, _ in cut(life, stretches)) for life in lives]
        if files is None or len(again) < MIN_REPEATS or sum(costs) < MIN_SECONDS:
            continue
        site = heaviest((span.site, 1) for span in again)
        finding = Finding(
            kind=REPEATED_WORK,
            rule="predictor-again",
            title=f"A predictor was made {len(again) + 1:,} times from the same files",
            phase="predictor",
            seconds=sum(costs),
            count=len(again),
            culprit=site,
            user_site=line_that_repeats(case, again) or site,
            evidence=(
                f"{files} was loaded and optimised again {wording.counted(len(again), 'time')}, "
                f"at {wording.duration(sum(costs) / len(costs))} each."
            ),
            advice=remedy_for(case.build.process, MADE_AGAIN),
            plot=Plot("bars", "predictor", "seconds", tuple(enumerate(costs, 2))),
        )
        samples = (sample for life in lives for _, _, sample in cut(life, case.samples))
        yield Accusation(finding, [sample for sample in samples if sample.phase == "predictor"])


def detect_slow(case: Case) -> Iterator[Accusation]:
    """For the time that no single pass or stage has accounted for."""
    samples = [sample for sample in case.samples if sample.phase == "predictor"]
    seconds, made = seconds_in(samples), _made(case)
    if not made or seconds < max(MIN_SLOW_SECONDS, MIN_SLOW_SHARE * case.build.compile_seconds):
        return
    spent = tally((stage_in(sample.stack), sample.seconds) for sample in samples)
    named = [f"{stage.function} {wording.duration(spent[stage])}" for stage in spent if stage]
    site = heaviest((span.site, span.seconds) for span in made)
    finding = Finding(
        kind=SLOW,
        title=f"The predictor's {'many smaller passes take' if named else 'start takes'} long",
        phase="predictor",
        seconds=seconds,
        culprit=site,
        user_site=site,
        evidence=(
            f"{len(named)} passes and stages; the costliest: {', '.join(named[:NAMED_STAGES])}."
            if named
            else "It is all in C++, whose passes were not timed in this run."
        ),
        advice=remedy_for(case.build.process, ANY_START),
    )
    yield Accusation(finding, samples)


def _made(case: Case) -> list[Span]:
    return [span for span in case.build.process.spans if span.detail.role == PREDICTOR]
