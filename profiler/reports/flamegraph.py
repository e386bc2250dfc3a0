"""`flamegraph.svg`: a picture in any viewer, which also zooms and searches in a browser."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from profiler.analysis.calltree import PHASE, Call, blamed_frames, call_tree, history, label
from profiler.analysis.model import Profile
from profiler.reports.html.page import phase_colours, render_template

NARROWEST = 1 / 4000  # of the whole width; a narrower call is left in its caller


class _Box(NamedTuple):
    call: Call
    left: float  # seconds
    depth: int
    phase: str | None


def render(profile: Profile) -> str:
    roots = [
        call_tree(history(build), build.label if len(profile.builds) > 1 else "compile time").root
        for build in profile.builds
    ]
    total = sum(root.seconds for root in roots)
    boxes = list(_boxes(roots, total * NARROWEST)) if total else []
    return render_template(
        "flamegraph.svg",
        profile=profile,
        boxes=boxes,
        total=total,
        label=label,
        blamed=blamed_frames(profile.findings, (box.call for box in boxes)),
        colours=phase_colours(box.phase for box in boxes if box.phase is not None),
    )


def _boxes(roots: list[Call], shortest: float) -> Iterator[_Box]:
    """Parents before their children, and siblings in the order in which they were first seen."""
    pending = _row(roots, 0.0, 0, None, shortest)
    while pending:
        box = pending.pop()
        yield box
        children = list(box.call.children.values())
        pending += _row(children, box.left, box.depth + 1, box.phase, shortest)


def _row(
    calls: list[Call], left: float, depth: int, phase: str | None, shortest: float
) -> list[_Box]:
    row = []
    for call in calls:
        if call.seconds >= shortest:
            own = call.frame.function if call.frame.origin == PHASE else phase
            row.append(_Box(call, left, depth, own))
            left += call.seconds
    return row[::-1]
