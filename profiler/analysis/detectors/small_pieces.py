"""A function that costs little in each call and much in all: a library's, or to_static's."""

from __future__ import annotations

import itertools
from typing import Iterator, Sequence

from paddle_compile_hooks.shared.origins import LIBRARY, NATIVE, PADDLE, USER
from profiler.analysis import wording
from profiler.analysis.detectors.advice import SCALE_ADVICE
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.paddle_facts import TO_STATIC_FOLDER
from profiler.analysis.stacks.samples import function_of, heaviest, innermost, tally
from profiler.analysis.time.intervals import merged
from profiler.analysis.time.slices import Slice
from profiler.capture.model import CPP, Frame, Stack

MIN_PIECES = 10

OWN_ADVICE = "Call it once and keep the result, or call it less often."


def detect(case: Case) -> Iterator[Finding]:
    least = case.least(Threshold.SMALL_PIECES)
    callees = {stack: _callees(stack) for stack in {sample.stack for sample in case.samples}}
    samples = [sample for sample in case.samples if callees[sample.stack]]
    while True:
        spent = tally((callee, s.seconds) for s in samples for callee in callees[s.stack])
        # A caller has all the time of its callees, so the least that is enough is the deepest.
        enough = [callee for callee, seconds in spent.items() if seconds >= least]
        if not enough:
            return
        callee = enough[-1]
        inside = [sample for sample in samples if callee in callees[sample.stack]]
        samples = [sample for sample in samples if callee not in callees[sample.stack]]
        pieces = len(merged(sample[:2] for sample in inside))
        if pieces >= MIN_PIECES:
            frames = [(callees[sample.stack][callee], sample) for sample in inside]
            yield _finding(frames, pieces)


def _callees(stack: Stack) -> dict[object, Frame]:
    """The stack's helpers, which call nothing of the model's and build no op, outermost first."""
    if any(frame.file == CPP for frame in stack):
        return {}
    python = [frame for frame in stack if frame.origin != NATIVE]
    tail = list(itertools.takewhile(_is_helper, reversed(python)))[::-1]
    in_library = list(itertools.takewhile(lambda frame: frame.origin == LIBRARY, reversed(tail)))
    helpers = [frame for frame in tail if frame.origin == PADDLE] + in_library[-1:]
    return {function_of(frame): frame for frame in helpers}


def _is_helper(frame: Frame) -> bool:
    is_converted = frame.file.startswith("to_static/")
    return frame.file.startswith(TO_STATIC_FOLDER) or (frame.origin == LIBRARY and not is_converted)


def _finding(frames: Sequence[tuple[Frame, Slice]], pieces: int) -> Finding:
    callee = frames[0][0]
    lines = [
        (frame if callee.origin == PADDLE else innermost(s.stack, USER, PADDLE), s.seconds)
        for frame, s in frames
    ]
    culprit = heaviest(lines)
    return Finding(
        kind=SLOW,
        title=f"{callee.function} ({callee.file}) takes little time in each call, and much in all",
        slices=[sample for _, sample in frames],
        culprit=culprit,
        evidence=f"The samples found it at work on {wording.counted(pieces, 'separate occasion')}.",
        advice=OWN_ADVICE if culprit and culprit.origin == USER else SCALE_ADVICE,
    )
