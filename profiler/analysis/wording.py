"""Figures and the verdict in words, the same in every report."""

from __future__ import annotations

from profiler.analysis.findings import HAZARD, REPEATED_WORK, SUPERLINEAR
from profiler.analysis.model import Profile
from profiler.capture.model import CPP, Frame


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "not measured"
    if seconds >= 120:
        minutes, rest = divmod(round(seconds), 60)
        return f"{minutes} min {rest} s"
    if seconds >= 0.1:
        return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds:.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


def share(part: float, whole: float) -> str:
    fraction = min(part / whole, 1.0) if whole else 0.0
    if 0 < fraction < 0.0005:
        return "<0.1%"
    return f"{fraction:.1%}" if fraction < 0.01 else f"{fraction:.0%}"


def size(nbytes: float) -> str:
    return f"{nbytes / 1e9:.1f} GB" if abs(nbytes) >= 1e9 else f"{nbytes / 1e6:.0f} MB"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def ordinal(number: int) -> str:
    suffix = (
        "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    )
    return f"{number:,}{suffix}"


def name_of(frame: Frame) -> str:
    return f"Line {frame.line} of {frame.file}" if frame.function == "<module>" else frame.function


def verdict(profile: Profile) -> str:
    """The whole report in one sentence."""
    build = profile.slowest
    total = build.compile_seconds
    if not profile.findings:
        if not build.ops and not total:
            return "No graph was built, so there is no compile time to report."
        built = f"{counted(len(build.ops), 'op')} compiled in {duration(total)}"
        if total >= 1 and not build.samples:
            return f"{built}; without stack samples a stall cannot be ruled out."
        return f"Nothing to fix{'' if profile.complete else ' so far'}: {built}."
    first = profile.findings[0]
    if first.kind == HAZARD or first.seconds is None:
        return f"{first.title}."
    cause = {SUPERLINEAR: "superlinear work", REPEATED_WORK: "repeated work"}.get(first.kind)
    where = (
        f"{first.culprit.function} ({first.culprit.place})"
        if first.culprit
        else f"the {first.phase} phase"
    )
    if first.rule == "first-run" and not (first.culprit and first.culprit.file == CPP):
        where = "compiling in the first Executor.run"
    went = f"went to {cause} in {where}" if cause else f"went to {where}"
    return f"{duration(min(first.seconds, total))} of {duration(total)} of compile time {went}."
