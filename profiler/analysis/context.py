"""Adds to a finding what its samples show: phase, the user's line, source lines, the last op."""

from __future__ import annotations

import dataclasses
from typing import Sequence

from paddle_compile_hooks.origins import USER
from profiler.analysis import wording
from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import Finding, SourceLine
from profiler.analysis.groups import series_key
from profiler.analysis.samples import function_of, heaviest, innermost, tally
from profiler.capture.model import Frame, Sample, Stack

MAX_SOURCE_LINES = 16


def in_context(accusation: Accusation, case: Case) -> Finding:
    finding, samples = accusation.finding, accusation.samples
    culprit = finding.culprit
    paths = (
        tally((_path(sample.stack, culprit), sample.seconds) for sample in samples)
        if culprit
        else {}
    )
    paths.pop((), None)
    path = next(iter(paths), ())
    user_site = finding.user_site or innermost(path, USER)
    if user_site is not None and user_site in path:
        path = path[path.index(user_site) :]
    return dataclasses.replace(
        finding,
        phase=finding.phase
        or heaviest((sample.phase, sample.seconds) for sample in samples)
        or None,
        user_site=user_site,
        path=path,
        source=_source(case, culprit, samples) if culprit else (),
        last_op=_last_op(case, samples[len(samples) // 2].start) if samples else None,
    )


def _path(stack: Stack, culprit: Frame) -> Stack:
    """Down to the culprit; empty where the stack does not pass through its function."""
    for depth in reversed(range(len(stack))):
        if function_of(stack[depth]) == function_of(culprit):
            return (*stack[:depth], culprit)
    return ()


def _source(case: Case, culprit: Frame, samples: Sequence[Sample]) -> tuple[SourceLine, ...]:
    """From the culprit's line to the costliest lines after it."""
    seconds = tally(
        (line, sample.seconds)
        for sample in samples
        for line in {
            frame.line for frame in sample.stack if function_of(frame) == function_of(culprit)
        }
    )
    first = culprit.line - 2
    costly = [line for line, spent in seconds.items() if spent > max(seconds.values()) / 20]
    last = max(line for line in (culprit.line + 1, *costly) if line < first + MAX_SOURCE_LINES) + 1
    texts = case.build.process.sources.get(culprit.file, {})
    return tuple(
        SourceLine(n, texts[n], seconds.get(n)) for n in range(first, last + 1) if n in texts
    )


def _last_op(case: Case, instant: float) -> str | None:
    before = case.build.ops[: case.ops_before(instant)]
    if not before:
        return None
    op = before[-1]
    count = sum(other.type == op.type and series_key(other) == series_key(op) for other in before)
    maker = op.activity or (f"{op.site.file}:{op.site.line}" if op.site else "its line")
    return f"{op.type}, the {wording.ordinal(count)} from {maker}"
