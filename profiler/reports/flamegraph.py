"""`flamegraph.svg`: a picture in any viewer, which also zooms and searches in a browser."""

from __future__ import annotations

import textwrap
from typing import Iterator, NamedTuple

from profiler.analysis.model import Profile
from profiler.analysis.stacks.call_tree import PHASE, Call, call_tree, label
from profiler.analysis.wording import verdict
from profiler.reports.colours import phase_colours
from profiler.reports.html.page import render_template

NARROWEST = 1 / 4000  # of the whole width; a narrower call is left in its caller
VERDICT_COLUMNS = 90


class _Box(NamedTuple):
    call: Call
    left: float  # seconds
    depth: int
    phase: str | None


def render(profile: Profile) -> str:
    shortest = NARROWEST * sum(build.compile_seconds for build in profile.builds)
    boxes: list[_Box] = []
    total = 0.0
    for build in profile.builds:
        name = build.label if len(profile.builds) > 1 else "compile time"
        root = call_tree(build, name).root
        boxes += _boxes(root, total, shortest)
        total += root.seconds
    colours = phase_colours(box.phase for box in boxes if box.phase is not None)
    return render_template(
        "flamegraph.svg",
        profile=profile,
        lines=textwrap.wrap(verdict(profile), VERDICT_COLUMNS),
        boxes=boxes,
        total=total,
        colours=colours,
        label=label,
    )


def _boxes(root: Call, left: float, shortest: float) -> Iterator[_Box]:
    """Parents before their children, and siblings in the order in which they were first seen."""
    pending = [_Box(root, left, 0, None)] if root.seconds > shortest else []
    while pending:
        box = pending.pop()
        yield box
        row, left = [], box.left
        for (frame, _), call in box.call.children.items():
            if call.seconds > shortest:
                phase = frame.function if frame.origin == PHASE else box.phase
                row.append(_Box(call, left, box.depth + 1, phase))
                left += call.seconds
        pending += reversed(row)
