"""Weights that take long to fill, above all where a checkpoint then overwrites them."""

from __future__ import annotations

from typing import Iterator

from paddle_compile_hooks.shared.known_stalls import FILLED, OVERWRITTEN, OVERWRITTEN_IN_A_PROGRAM
from paddle_compile_hooks.shared.origins import PADDLE
from profiler.analysis.detectors.advice import remedy_for
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.stacks.samples import heaviest, innermost, user_site_in
from profiler.analysis.time.slices import Activity, Phase

RULE = "weight-init"


def detect(case: Case) -> Iterator[Finding]:
    starting = [each for each in case.unclaimed if each.is_before_result]
    filling = [each for each in starting if each.activity is Activity.FILLING]
    if not case.matters(filling, Threshold.DELAY):
        return
    middle = filling[len(filling) // 2].start
    loader = user_site_in(
        s for s in starting if s.activity is Activity.LOADING and s.start > middle
    )
    busiest = heaviest((innermost(sample.stack, PADDLE), sample.seconds) for sample in filling)
    is_static = heaviest((each.phase, each.seconds) for each in filling) is Phase.EXECUTOR
    evidence = (
        "The startup program ran for this long." if is_static else f"Most of it is in {busiest}."
    )
    if loader is None:
        title, subject = "Filling the weights takes long", FILLED
    else:
        title = "Weights are filled, and then overwritten by a checkpoint"
        subject = OVERWRITTEN_IN_A_PROGRAM if is_static else OVERWRITTEN
        evidence += f" Then {loader} loads weights, and the filling of those is lost."
    yield Finding(
        kind=SLOW,
        rule=RULE,
        title=title,
        slices=filling,
        culprit=user_site_in(filling) or busiest,
        evidence=evidence,
        advice=remedy_for(case.process, subject),
    )
