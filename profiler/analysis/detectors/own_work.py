"""A line of the script, or of its data loading, that holds up the first result."""

from __future__ import annotations

import collections
import itertools
import re
from typing import Iterator, Sequence

from paddle_compile_hooks.shared.origins import USER
from profiler.analysis import wording
from profiler.analysis.detectors.advice import enclosing_lines
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.stacks.activities import awaited_in
from profiler.analysis.stacks.samples import heaviest, innermost, unit_of
from profiler.analysis.time.slices import Activity, Slice
from profiler.capture.model import Frame, Process

MIN_RETURNS = 5  # to one line, from other lines of its function; a torn sample can look like one

ADVICE = {
    Activity.SCRIPT: "If the result is the same in each run, keep it in a file and load that.",
    Activity.DATA: "Make this line do less, or prepare the data beforehand.",
    Activity.LOADING: "Keep the checkpoint on a local disk, and load only what is needed of it.",
}
LOOP_ADVICE = "It runs in a loop. Do less in each iteration, or fewer before the first result."

_LOOP = re.compile(r"\s*(for|while)\b")


def detect(case: Case) -> Iterator[Finding]:
    if case.build.is_without_a_model:
        return
    by_function = collections.defaultdict(list)
    for each in case.unclaimed:
        line = innermost(each.stack, USER) if each.activity in ADVICE else None
        if line is not None and each.is_before_result:
            by_function[unit_of(line), each.activity].append((line, each))
    for (_, activity), lines in by_function.items():
        slices = [each for _, each in lines]
        culprit = heaviest((line, each.seconds) for line, each in lines)
        if culprit and case.matters(slices, Threshold.OWN_WORK):
            yield Finding(
                kind=SLOW,
                title=f"{wording.name_of(culprit)} takes long before the first result",
                slices=slices,
                culprit=culprit,
                evidence=f"Nothing was compiled in this time. It counts as “{activity.value}”.",
                advice=_advice(culprit, slices, case.process),
            )


def _advice(culprit: Frame, slices: Sequence[Slice], process: Process) -> str:
    activity = slices[0].activity
    if activity is Activity.SCRIPT:
        awaited = heaviest((awaited_in(each.stack), each.seconds) for each in slices)
        if awaited is not None:
            return awaited.advice
        if _is_repeated(culprit, slices, process):
            return LOOP_ADVICE
    return ADVICE[activity]


def _is_repeated(culprit: Frame, slices: Sequence[Slice], process: Process) -> bool:
    """Whether the line, or a line of the user's that leads to it, is in a loop."""
    visits = itertools.groupby(innermost(each.stack, USER) for each in slices)
    if sum(line == culprit for line, _ in visits) > MIN_RETURNS:
        return True
    stack = heaviest((each.stack, each.seconds) for each in slices if culprit in each.stack) or ()
    for frame in (frame for frame in stack if frame.origin == USER):
        source = process.sources.get(frame.file, {})
        if any(_LOOP.match(source[line]) for line in enclosing_lines(frame.line, source)):
            return True
    return False
