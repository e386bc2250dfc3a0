"""Adds to a finding what its slices show: phase, the user's line, source lines, the last op."""

from __future__ import annotations

import dataclasses

from paddle_compile_hooks.shared.origins import USER
from profiler.analysis import wording
from profiler.analysis.detectors.case import Case
from profiler.analysis.findings import Finding, SourceLine
from profiler.analysis.ops.groups import series_key
from profiler.analysis.stacks.samples import function_of, heaviest, innermost, tally
from profiler.capture.model import Frame, Stack

MAX_SOURCE_LINES = 16


def in_context(finding: Finding, case: Case) -> Finding:
    culprit, samples = finding.culprit, finding.slices
    stacks = tally((sample.stack, sample.seconds) for sample in samples)
    paths = tally((_path(stack, culprit), seconds) for stack, seconds in stacks.items() if culprit)
    paths.pop((), None)
    path = next(iter(paths), ())
    user_site = finding.user_site or innermost(path, USER)
    if user_site is not None and user_site in path:
        path = path[path.index(user_site) :]
    return dataclasses.replace(
        finding,
        phase=heaviest((s.phase_name, s.seconds) for s in samples if s.is_compile_time),
        user_site=user_site,
        path=path,
        source=_source(case, culprit, finding.cited, stacks) if culprit else (),
        last_op=_last_op(case, samples[len(samples) // 2].start) if samples else None,
    )


def _path(stack: Stack, culprit: Frame) -> Stack:
    """Down to the culprit; empty where the stack does not pass through its function."""
    for depth in reversed(range(len(stack))):
        if function_of(stack[depth]) == function_of(culprit):
            return (*stack[:depth], culprit)
    return ()


def _source(
    case: Case, culprit: Frame, cited: Stack, stacks: dict[Stack, float]
) -> tuple[SourceLine, ...]:
    """The source from the culprit's line to the costliest lines after it, and the cited lines."""
    seconds = tally(
        (line, spent)
        for stack, spent in stacks.items()
        for line in {frame.line for frame in stack if function_of(frame) == function_of(culprit)}
    )
    first = culprit.line - 2
    costly = [line for line, spent in seconds.items() if spent > max(seconds.values()) / 20]
    last = max(line for line in (culprit.line + 1, *costly) if line < first + MAX_SOURCE_LINES) + 1
    texts = case.build.process.sources.get(culprit.file, {})
    numbers = {*range(first, last + 1), *(each.line for each in cited if each.file == culprit.file)}
    return tuple(SourceLine(n, texts[n], seconds.get(n)) for n in sorted(numbers) if n in texts)


def _last_op(case: Case, instant: float) -> str | None:
    before = case.build.ops[: case.ops_before(instant)]
    if not before:
        return None
    op = before[-1]
    count = sum(other.type == op.type and series_key(other) == series_key(op) for other in before)
    maker = op.activity or (f"{op.site.file}:{op.site.line}" if op.site else "its line")
    return f"{op.type}, the {wording.ordinal(count)} from {maker}"
