"""Settings that are parsed by PyYAML's parser in Python. libyaml's is ten times quicker."""

from __future__ import annotations

from typing import Iterator

from paddle_compile_hooks.shared.known_stalls import BY_NAME
from profiler.analysis.detectors.advice import FIX_ADVICE, is_in_paddlex
from profiler.analysis.detectors.case import Case
from profiler.analysis.detectors.thresholds import Threshold
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.stacks.samples import grouped, heaviest, user_site_in
from profiler.analysis.time.slices import Activity
from profiler.capture.model import Frame, Stack

STALL = BY_NAME["yaml-loader"]

OWN_ADVICE = "Pass `Loader=yaml.CSafeLoader` to `yaml.load`, which then parses with libyaml."
NO_FIX_ADVICE = "Keep the process running, so that the settings are read only once."


def detect(case: Case) -> Iterator[Finding]:
    early = (s for s in case.unclaimed if s.is_before_result and s.activity is not Activity.WAITING)
    parsing = [each for each in early if _caller(each.stack)]
    for is_paddlex, slices in grouped(parsing, lambda each: is_in_paddlex(each.stack)).items():
        if not case.matters(slices, Threshold.PARSING):
            continue
        fixes = set(case.process.fixes_available) - set(case.process.fixes_applied)
        is_fixable = is_paddlex and STALL.name in fixes
        yield Finding(
            kind=SLOW,
            rule=STALL.name if is_paddlex else None,
            title=f"{'PaddleX' if is_paddlex else 'The job'} parses YAML in pure Python",
            slices=slices,
            culprit=heaviest((_caller(each.stack), each.seconds) for each in slices),
            user_site=user_site_in(slices),
            fix=STALL.name if is_fixable else None,
            evidence=STALL.cause if is_paddlex else "The samples are in PyYAML's own parser.",
            advice=(FIX_ADVICE if is_fixable else NO_FIX_ADVICE) if is_paddlex else OWN_ADVICE,
        )


def _caller(stack: Stack) -> Frame | None:
    """The line that called PyYAML, where that is in its parser in Python."""
    files = [frame.file for frame in stack]
    if "yaml/composer.py" not in files:
        return None
    first = next(depth for depth, file in enumerate(files) if file.startswith("yaml/"))
    return stack[first - 1]
