"""Adds what the table of known stalls says to a finding that the evidence has made."""

from __future__ import annotations

import dataclasses
import re
from typing import Iterator, Mapping, Sequence

from paddle_compile_hooks.shared.known_stalls import (
    ANY_START,
    IN_PADDLEX,
    REMEDIES,
    STALLS,
    Remedy,
    Stall,
)
from paddle_compile_hooks.shared.origins import PADDLE
from paddle_compile_hooks.shared.records import CACHE_OFF
from profiler.analysis.findings import (
    COLLECTION_RULE,
    HAZARD,
    IMPORT_RULE,
    REPEATED_WORK,
    SLOW,
    UNUSED_RULE,
    Finding,
)
from profiler.analysis.stacks.samples import heaviest, tally
from profiler.analysis.time.intervals import cut, merged, seconds_in
from profiler.analysis.time.slices import Phase, Slice
from profiler.capture.model import CPP, Frame, Process, Stack

SCAN_ADVICE = (
    "Scan once before the loop, keep what is needed in a dict or set, and look it up from there."
)
SCALE_ADVICE = "`paddle-compile-prof scale` shows how this grows with the model."
EXECUTOR_ADVICE = (
    "Fewer ops help the executor: roll repeated steps into a while_loop, or prune what is not "
    f"fetched. {SCALE_ADVICE}"
)
UNKNOWN_ADVICE = "The code is Paddle's: try a newer release, or report it with report.html."
FIX_ADVICE = "Run with --fix, which removes this stall and gives the same results."
CACHE_ADVICE = "With `--cache DIR`, later launches load the optimised predictor and skip this."

_IMPORT_FIX = "import-collection"


def with_advice(finding: Finding, process: Process) -> Finding:
    finding = _with_known_stall(_in_the_users_terms(finding), process)
    fixable = set(process.fixes_available) - set(process.fixes_applied)
    if finding.rule == IMPORT_RULE and _IMPORT_FIX in fixable:
        advice = (
            f"{finding.advice} Run with --fix, which spares the imports their garbage collection."
        )
        return dataclasses.replace(finding, advice=advice, fix=_IMPORT_FIX)
    if finding.kind == SLOW and finding.rule != UNUSED_RULE and _cache_would_help(finding, process):
        return dataclasses.replace(finding, advice=f"{finding.advice} {CACHE_ADVICE}")
    return finding


def is_in_paddlex(stack: Stack) -> bool:
    return any(frame.file.startswith(("paddlex/", "paddleocr/")) for frame in stack)


def _in_the_users_terms(finding: Finding) -> Finding:
    """Under PaddleX the user holds no `Config`, and does not choose what is imported."""
    is_predictors = (
        heaviest((each.phase, each.seconds) for each in finding.slices) is Phase.PREDICTOR
    )
    advice = IN_PADDLEX.get(finding.rule or (ANY_START if is_predictors else ""))
    if advice is None:
        return finding
    votes = (
        (is_in_paddlex(s.stack) or s.subject in ("paddlex", "paddleocr"), s.seconds)
        for s in finding.slices
    )
    return dataclasses.replace(finding, advice=advice) if heaviest(votes) else finding


def _cache_would_help(finding: Finding, process: Process) -> bool:
    """Whether most of its time is in the making of predictors that the cache would have served."""
    uncached = (p for p in process.predictors if p.is_cacheable and p.cache == CACHE_OFF)
    making = merged(predictor.making for predictor in uncached if predictor.making)
    compiling = (each for each in finding.slices if each.is_compile_time)
    inside = sum(seconds_in(cut(each[:2], making)) for each in compiling) if making else 0
    return inside > seconds_in(finding.slices) / 2


def _with_known_stall(finding: Finding, process: Process) -> Finding:
    culprit = finding.culprit
    if culprit is None or not _may_be_known(finding, culprit):
        return finding
    remedy = finding.advice if finding.kind == SLOW else UNKNOWN_ADVICE
    samples = [each for each in finding.slices if each.stack]
    stall = stall_in(samples, process)
    # The hooks have seen the culprit of repeated work. Its calls may be shorter than a sample.
    if stall is None and (finding.kind == REPEATED_WORK or not samples):
        stall = stall_in([Slice(0, 1, (culprit,))], process)
    if stall is None:
        return dataclasses.replace(finding, advice=remedy)
    is_fixed = stall.name in process.fixes_applied
    is_fixable = stall.name in process.fixes_available and not is_fixed
    cause = f"This is what remains with the fix {stall.name}." if is_fixed else stall.cause
    advice = f"{cause} {FIX_ADVICE if is_fixable else stall.advice or remedy}"
    fix = stall.name if is_fixable else None
    return dataclasses.replace(finding, rule=finding.rule or stall.name, fix=fix, advice=advice)


def _may_be_known(finding: Finding, culprit: Frame) -> bool:
    """Hazards and recompiles bring their own cause."""
    is_paddles = culprit.origin == PADDLE and finding.kind != HAZARD
    is_paddles &= finding.rule in (None, COLLECTION_RULE)
    return is_paddles or culprit.file == CPP


def stall_in(samples: Sequence[Slice], process: Process) -> Stall | None:
    """The known stall through whose places most of this time goes."""
    stacks = tally((sample.stack, sample.seconds) for sample in samples)
    frames = {frame for stack in stacks for frame in stack}
    for stall in STALLS:
        if not _holds_for(stall, process):
            continue
        inside = {frame for frame in frames if _is_in(frame, stall, process)}
        seconds = sum(spent for stack, spent in stacks.items() if not inside.isdisjoint(stack))
        if seconds > sum(stacks.values()) / 2:
            return stall
    return None


def remedy_for(process: Process, *subjects: str) -> str:
    """What helps on this release, for the first subject that has a remedy."""
    return next(
        remedy.advice.format(name=subject)
        for subject in subjects
        for remedy in REMEDIES
        if _holds_for(remedy, process) and re.fullmatch(remedy.about, subject)
    )


def enclosing_lines(line: int, source: Mapping[int, str]) -> Iterator[int]:
    """The line, then the first line of each statement that it is inside, up to its function's."""
    indent = float("inf")
    for number in sorted((number for number in source if number <= line), reverse=True):
        text = source[number]
        code = text.lstrip()
        if code and len(text) - len(code) < indent and not code.startswith(("#", ")", "]")):
            indent = len(text) - len(code)
            yield number
            if not indent or code.startswith("def "):
                return


def _holds_for(row: Stall | Remedy, process: Process) -> bool:
    return process.release is None or row.since <= process.release < row.before


def _is_in(frame: Frame, stall: Stall, process: Process) -> bool:
    here = frame.file.replace("/fluid/", "/base/"), frame.function
    source = process.sources.get(frame.file, {})
    if frame.file == CPP:
        return f"{CPP}:{frame.function}" in stall.places
    for place in stall.places:
        file, function, text = f"{place}:".split(":")[:3]
        if here == (f"paddle/{file}", function):
            if not text or (not source and 0 < stall.line <= frame.line):
                return True
            if any(text in source[n] for n in enclosing_lines(frame.line, source)):
                return True
    return False
