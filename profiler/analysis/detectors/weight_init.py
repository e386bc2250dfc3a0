"""Weights that take long to fill, above all where a checkpoint then overwrites them."""

from __future__ import annotations

from typing import Iterator

from paddle_compile_hooks.known_stalls import FILLED, OVERWRITTEN, OVERWRITTEN_IN_A_PROGRAM
from paddle_compile_hooks.origins import PADDLE
from profiler.analysis.activities import FILLING, LOADING
from profiler.analysis.advice import remedy_for
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.samples import heaviest, innermost, seconds_in, user_site_in

RULE = "weight-init"


def detect(case: Case) -> Iterator[Accusation]:
    filling = [sample._replace(phase="") for sample in case.starting if sample.phase == FILLING]
    if not case.delays_the_start(seconds_in(filling)):
        return
    middle = filling[len(filling) // 2].start
    loader = user_site_in(s for s in case.starting if s.phase == LOADING and s.start > middle)
    busiest = heaviest((innermost(sample.stack, PADDLE), sample.seconds) for sample in filling)
    is_static = busiest is not None and busiest.file.endswith("/executor.py")
    evidence = (
        "The startup program ran for this long." if is_static else f"Most of it is in {busiest}."
    )
    if loader is None:
        title, subject = "Filling the weights takes long", FILLED
    else:
        title = "Weights are filled, and then overwritten by a checkpoint"
        subject = OVERWRITTEN_IN_A_PROGRAM if is_static else OVERWRITTEN
        evidence += f" Then {loader} loads weights, and the filling of those is lost."
    finding = Finding(
        kind=SLOW,
        rule=RULE,
        title=title,
        seconds=seconds_in(filling),
        culprit=user_site_in(filling) or busiest,
        evidence=evidence,
        advice=remedy_for(case.build.process, subject),
        is_compiling=False,
    )
    yield Accusation(finding, filling)
