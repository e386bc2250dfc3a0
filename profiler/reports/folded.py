"""`stacks.folded`: a line for each stack, with its microseconds, as `flamegraph.pl` reads it."""

from __future__ import annotations

from functools import lru_cache

from profiler.analysis.model import Profile
from profiler.analysis.stacks.call_tree import GROUP, PART, label, stacks_of
from profiler.analysis.stacks.samples import tally
from profiler.capture.model import Frame
from profiler.reports.escaping import one_line


def render(profile: Profile) -> str:
    name = lru_cache(maxsize=None)(_name)
    lines = []
    for build in profile.builds:
        process = (Frame("", 0, build.label, GROUP),) if len(profile.builds) > 1 else ()
        slices = build.wait
        times = (each.seconds for each in slices)
        for stack, seconds in tally(zip(stacks_of(build, slices), times)).items():
            microseconds = round(seconds * 1e6)
            if microseconds:
                lines.append(f"{';'.join(map(name, process + stack))} {microseconds}\n")
    return "".join(sorted(lines))


def _name(frame: Frame) -> str:
    # The format has no escapes, and flamegraph.pl takes the 2 of a leaf "pass 2" for a count.
    text = one_line(label(frame)).replace(";", ",")
    return text if frame.file else f"({text})" if frame.origin == PART else f"[{text}]"
