"""What the tables of known stalls and remedies add to a finding, and where an option helps."""

from __future__ import annotations

import dataclasses
import re
from typing import Iterator, Mapping, Sequence

from paddle_compile_hooks.shared.known_stalls import ANY_START, REMEDIES, STALLS, Remedy, Stall
from paddle_compile_hooks.shared.origins import PADDLE
from paddle_compile_hooks.shared.records import CACHE_OFF
from profiler.analysis.findings import REPEATED_WORK, SLOW, Finding
from profiler.analysis.stacks.samples import heaviest, tally
from profiler.analysis.time.intervals import cut, merged, seconds_in
from profiler.analysis.time.slices import Slice
from profiler.capture.model import CPP, Frame, Process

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
PIPELINE_ADVICE = (
    "Each stage of the pipeline has a predictor. Turn off those that you do not need with the "
    "`use_...=False` options of `PaddleOCR(...)`."
)

_PADDLEX = ("paddlex", "paddleocr")


def with_advice(finding: Finding, process: Process) -> Finding:
    """Adds the known stall and the cache, unless the finding's rule has its own cause."""
    culprit, has_cause = finding.culprit, finding.rule is not None
    if culprit and (culprit.file == CPP or (culprit.origin == PADDLE and not has_cause)):
        finding = with_known_stall(finding, process)
    if not has_cause and finding.kind == SLOW and _cache_would_help(finding, process):
        return dataclasses.replace(finding, advice=f"{finding.advice} {CACHE_ADVICE}")
    return finding


def can_apply(fix: str, process: Process) -> bool:
    """Whether `--fix` would apply this fix, which the job has run without."""
    return fix in process.fixes_available and fix not in process.fixes_applied


def with_fix(finding: Finding, fix: str, advice: str, process: Process) -> Finding:
    """Names the fix for some of the finding's time, and gives this advice if it can apply."""
    finding = dataclasses.replace(finding, stall=fix)
    if not can_apply(fix, process):
        return finding
    return dataclasses.replace(finding, fix=fix, advice=f"{finding.advice} {advice}".strip())


def is_in_paddlex(slices: Sequence[Slice]) -> bool:
    """Whether most of this time is under PaddleX, whose user holds no `Config`."""
    return bool(heaviest((_is_paddlexs(each), each.seconds) for each in slices))


def _is_paddlexs(each: Slice) -> bool:
    packages = (each.subject, *(frame.file.partition("/")[0] for frame in each.stack))
    return any(package in _PADDLEX for package in packages)


def predictor_advice(slices: Sequence[Slice], process: Process, *stages: str) -> str:
    """Returns what shortens this part of a predictor's start."""
    return PIPELINE_ADVICE if is_in_paddlex(slices) else remedy_for(process, *stages, ANY_START)


def _cache_would_help(finding: Finding, process: Process) -> bool:
    """Whether most of its time is in the making of predictors that the cache would have served."""
    uncached = (p for p in process.predictors if p.is_cacheable and p.cache == CACHE_OFF)
    making = merged(predictor.making for predictor in uncached if predictor.making)
    compiling = (each for each in finding.slices if each.is_compile_time)
    inside = sum(seconds_in(cut(each[:2], making)) for each in compiling) if making else 0
    return inside > seconds_in(finding.slices) / 2


def with_known_stall(finding: Finding, process: Process) -> Finding:
    """Adds the cause and the fix of the known stall, if any, that a culprit in Paddle is."""
    remedy = finding.advice if finding.kind == SLOW else UNKNOWN_ADVICE
    samples = [each for each in finding.slices if each.stack]
    stall = _stall_in(samples, process)
    # The hooks have seen the culprit of repeated work. Its calls may be shorter than a sample.
    if stall is None and finding.culprit and (finding.kind == REPEATED_WORK or not samples):
        stall = _stall_in([Slice(0, 1, (finding.culprit,))], process)
    if stall is None:
        return dataclasses.replace(finding, advice=remedy)
    is_fixed = stall.name in process.fixes_applied
    advice = f"This is what remains with the fix {stall.name}." if is_fixed else stall.cause
    if not can_apply(stall.name, process):
        advice += f" {stall.advice or remedy}"
    finding = dataclasses.replace(finding, rule=finding.rule or stall.name, advice=advice)
    return with_fix(finding, stall.name, FIX_ADVICE, process)


def _stall_in(samples: Sequence[Slice], process: Process) -> Stall | None:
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
