"""A predictor that is made again from the same files, is never run, or is slow to make."""

from __future__ import annotations

import math
from typing import Iterator, Sequence

from paddle_compile_hooks.shared.known_stalls import ANY_START, MADE_AGAIN
from paddle_compile_hooks.shared.records import FINISHED, PREDICTOR
from profiler.analysis import wording
from profiler.analysis.detectors.advice import remedy_for
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.repetition import line_that_repeats
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import REPEATED_WORK, SLOW, UNUSED_RULE, Finding, Plot
from profiler.analysis.stacks.samples import grouped, heaviest, tally
from profiler.analysis.time.intervals import between, seconds_in
from profiler.analysis.time.slices import Phase, Slice
from profiler.capture.model import Predictor, Span

NAMED_STAGES = 4


def detect_repeats(case: Case) -> Iterator[Finding]:
    made = _made(case)
    # What a predictor compiles in its first run follows its making, until the next is made.
    ends = dict(zip((span.id for span in made), [*(s.start for s in made[1:]), float("inf")]))
    for (files, _), spans in grouped(made, lambda span: _model_of(span, case)).items():
        again = _replacements(spans, case)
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


def detect_unused(case: Case) -> Iterator[Finding]:
    """A job that runs no predictor may be warming a cache, and one that goes on may yet run it."""
    predictors = case.process.predictors
    used = {each.model for each in predictors if each.run_start is not None}
    if not used or None in used or case.process.ending != FINISHED or not case.process.complete:
        return
    unused = (each for each in predictors if each.model not in used and each.model)
    for model, same in grouped(unused, lambda each: each.model).items():
        making = (between(*each.making, case.unclaimed) for each in same if each.making)
        slices = _compiling([each for part in making for each in part])
        if case.matters(slices, Threshold.SPARE):
            yield Finding(
                kind=SLOW,
                rule=UNUSED_RULE,
                title=f"The predictor of {wording.model_name(same[0])} was made and never run",
                slices=slices,
                count=len(same),
                culprit=same[0].site,
                user_site=same[0].site,
                evidence=f"{model} was loaded and optimised, and the job ran only others.",
                advice="Make it only where it is first needed, or not at all.",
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


def _predictor_of(span: Span, case: Case) -> Predictor | None:
    """Older captures have only the span."""
    made = case.process.predictors
    return next((p for p in made if p.making and p.making[0] <= span.start <= p.making[1]), None)


def _model_of(span: Span, case: Case) -> tuple[str | None, int | None]:
    """Its files, and what tells them from another model that was saved to the same path."""
    predictor = _predictor_of(span, case)
    return span.detail.subject, predictor and predictor.stamp


def _replacements(spans: Sequence[Span], case: Case) -> list[Span]:
    """Those that took the place of an earlier one. The predictors of a pool all stay alive."""
    predictors = [_predictor_of(span, case) for span in spans]
    if None in predictors:
        return list(spans[1:])
    ends = [*sorted(p.freed for p in predictors if p and p.freed is not None), math.inf]
    again: list[Span] = []
    for span, predictor in list(zip(spans, predictors))[1:]:
        # In `self.model = create(...)` the old one goes only once the new one is there.
        in_use = predictor and predictor.run_start
        if ends[len(again)] <= (in_use or span.end):
            again.append(span)
    return again
