"""SOT's translating of bytecode, as a whole. It is spread over hundreds of its functions."""

from __future__ import annotations

from typing import Iterator

from profiler.analysis import wording
from profiler.analysis.detectors.advice import FIX_ADVICE
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import SLOW, TRANSLATION_RULE, Finding
from profiler.analysis.stacks.samples import heaviest

FIX = "layer-inference"  # the one that saves most here
ADVICE = (
    "Build the full graph, which needs no translating: pass `full_graph=True` to to_static, or set "
    "`ENABLE_FALL_BACK=False` with no edit. Code that cannot be in a graph then raises an error."
)


def detect(case: Case) -> Iterator[Finding]:
    translations = [span for span in case.process.spans if span.detail.by_sot]
    slices = case.within(translations)
    if not case.matters(slices, Threshold.STEP):
        return
    process, longest = case.process, max(translations, key=lambda span: span.seconds)
    is_fixable = FIX in process.fixes_available and FIX not in process.fixes_applied
    site = heaviest((span.site, span.seconds) for span in translations)
    yield Finding(
        kind=SLOW,
        rule=TRANSLATION_RULE,
        title="SOT, the default of to_static, takes long to translate the model",
        slices=slices,
        count=len(translations),
        culprit=site,
        user_site=site,
        fix=FIX if is_fixable else None,
        evidence=(
            f"It simulated the bytecode of {wording.counted(len(translations), 'frame')}. The "
            f"longest was {longest.detail.subject}, at {wording.duration(longest.seconds)}."
        ),
        advice=f"{ADVICE} {FIX_ADVICE}" if is_fixable else ADVICE,
    )
