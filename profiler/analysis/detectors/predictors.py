"""A predictor that is made again from the same files, or whose making is slow as a whole."""

from __future__ import annotations

from typing import Iterator, Sequence

from paddle_compile_hooks.shared.known_stalls import ANY_START, MADE_AGAIN
from paddle_compile_hooks.shared.records import PREDICTOR
from profiler.analysis import wording
from profiler.analysis.detectors.advice import remedy_for
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.repetition import line_that_repeats
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import REPEATED_WORK, SLOW, Finding, Plot
from profiler.analysis.stacks.samples import grouped, heaviest, tally
from profiler.analysis.time.intervals import between, seconds_in
from profiler.analysis.time.slices import Phase, Slice
from profiler.capture.model import Span

NAMED_STAGES = 4


def detect_repeats(case: Case) -> Iterator[Finding]:
    made = _made(case)
    # What a predictor compiles in its first run follows its making, until the next is made.
    ends = dict(zip((span.id for span in made), [*(s.start for s in made[1:]), float("inf")]))
    for files, (_, *again) in grouped(made, lambda span: span.detail.subject).items():
        lives = [_compiling(between(span.start, ends[span.id], case.unclaimed)) for span in again]
        slices, costs = [each for life in lives for each in life], list(map(seconds_in, lives))
        if files is None or not case.repeats_matter(slices, len(again)):
            continue
        site = heaviest((span.site, 1) for span in again)
        yield Finding(
            kind=REPEATED_WORK,
            rule="predictor-again",
            title=f"A predictor was made {len(again) + 1:,} times from the same files",
            slices=slices,
            count=len(again),
            culprit=site,
            user_site=line_that_repeats(case, again) or site,
            evidence=(
                f"{files} was loaded and optimised again {wording.counted(len(again), 'time')}, "
                f"at {wording.duration(sum(costs) / len(costs))} each."
            ),
            advice=remedy_for(case.process, MADE_AGAIN),
            plot=Plot("bars", "predictor", "seconds", tuple(enumerate(costs, 2))),
        )


def detect_slow(case: Case) -> Iterator[Finding]:
    """Finds the part of a predictor's start that no single pass or stage has claimed."""
    slices, made = _compiling(case.unclaimed), _made(case)
    if not made or not case.matters(slices, Threshold.STEP):
        return
    spent = tally((each.stage.label, each.seconds) for each in slices if each.stage)
    named = [f"{stage} {wording.duration(seconds)}" for stage, seconds in spent.items()]
    site = heaviest((span.site, span.seconds) for span in made)
    yield Finding(
        kind=SLOW,
        title=f"The predictor's {'many smaller passes take' if named else 'start takes'} long",
        slices=slices,
        culprit=site,
        user_site=site,
        evidence=(
            f"{len(named)} passes and stages; the costliest: {', '.join(named[:NAMED_STAGES])}."
            if named
            else "It is all in C++, whose passes were not timed in this run."
        ),
        advice=remedy_for(case.process, ANY_START),
    )


def _compiling(slices: Sequence[Slice]) -> list[Slice]:
    return [each for each in slices if each.is_compile_time and each.phase is Phase.PREDICTOR]


def _made(case: Case) -> list[Span]:
    return [span for span in case.process.spans if span.detail.role == PREDICTOR]
