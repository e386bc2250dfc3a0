"""Finds the stalls in a compile log."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Collection, Iterator

from paddle_compile_hooks.shared import origins
from paddle_compile_hooks.shared.known_stalls import BY_NAME
from profiler.analysis.detectors.advice import FIX_ADVICE
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.wording import counted, duration
from profiler.capture.model import Frame
from profiler.explain.op_series import Gap, Series, Timeline

CLIP_PAUSE_SECONDS = 0.5
OTHER_PAUSE_SECONDS = 5.0  # a shorter one may be an import
CONFIRM_ADVICE = "To confirm it, run the job as `paddle-compile-prof script.py`."

_NUMBER = re.compile(r"elementwise_mul_(\d{1,9})")
_CLIP = BY_NAME["clip-rescan"]
_FILE, _FUNCTION, _ = _CLIP.places[0].replace("base/", "paddle/fluid/").split(":")
_RESCAN = Frame(_FILE, _CLIP.line, _FUNCTION, origins.PADDLE)


def find_stalls(
    timelines: list[Timeline], failed_ops: Collection[str | None]
) -> list[tuple[Finding, str]]:
    """The log's stalls, each with its rank."""
    return [(stall, t.rank) for t in timelines for stall in _stalls(t, failed_ops)]


def merged(stalls: list[tuple[Finding, str]]) -> list[Finding]:
    """A stall that several ranks share is one finding, with the slowest rank's figures."""
    findings: dict[tuple[object, ...], Finding] = {}
    for stall, rank in sorted(stalls, key=lambda item: -(item[0].seconds or 0)):
        key = stall.rule, stall.last_op, stall.culprit
        known = findings.setdefault(key, stall)
        if rank and rank not in known.processes:
            findings[key] = replace(known, processes=(*known.processes, rank))
    return list(findings.values())


def _stalls(timeline: Timeline, failed_ops: Collection[str | None]) -> Iterator[Finding]:
    for gap in timeline.gaps:
        if gap.after.clips and gap.seconds >= CLIP_PAUSE_SECONDS:
            yield _clip_rescan(gap.after, round(gap.seconds, 6))
        elif gap.seconds >= OTHER_PAUSE_SECONDS:
            yield _pause(gap)
    last = timeline.last
    if last and last.clips and last.op not in failed_ops:
        yield _clip_rescan(last, None)


def _parameters(series: Series) -> str:
    """Clipping builds one product for each. Their numbers count those that a paste left out."""
    first, last = (_NUMBER.match(name or "") for name in (series.first_output, series.last_output))
    if not (first and last):
        return ("" if series.whole else "at least ") + counted(series.length, "parameter")
    if series.whole:
        return counted(int(last[1]) - int(first[1]) + 1, "parameter")
    return "about " + counted(int(last[1]) + 1, "parameter")


def _clip_rescan(series: Series, seconds: float | None) -> Finding:
    silence = "stops" if seconds is None else f"is silent for {duration(seconds)}"
    return Finding(
        kind=SLOW,  # a log has one size, so it cannot show growth
        rule=_CLIP.name,
        title=f"Gradient clipping likely rescans the graph for each of {_parameters(series)}",
        evidence=(
            f"The log {silence} after {series.last_output or series.op}. Global-norm clipping "
            "builds one such op for each parameter. What comes next in Paddle 1.7 is a loop that "
            "builds no op and logs nothing. The log fits that stall, but does not show what ran."
        ),
        advice=(
            f"{CONFIRM_ADVICE} If it names {_FUNCTION}, the job is not hung, only slow. "
            f"{_CLIP.cause} {FIX_ADVICE}"
        ),
        phase="optimizer",
        seconds=seconds,
        culprit=_RESCAN,
        fix=_CLIP.name,
        last_op=series.op,
    )


def _pause(gap: Gap) -> Finding:
    series = gap.after
    output = f", which made {series.last_output}" if series.last_output else ""
    return Finding(
        kind=SLOW,
        title=f"No op was built for {duration(gap.seconds)} after {series.op}",
        evidence=(
            f"The log is silent after {counted(series.length, f'{series.op} op')}{output}, and "
            "then the build continues. The log does not show what ran in that time."
        ),
        advice="Run the job as `paddle-compile-prof script.py` to see the line that took the time.",
        seconds=round(gap.seconds, 6),
        last_op=series.op,
    )
