"""The colours of phases, and of the other parts of a job's start."""

from __future__ import annotations

from itertools import cycle
from typing import Iterable

from paddle_compile_hooks.shared import records
from profiler.analysis.time.slices import BEFORE_WORKER, PHASES, Activity
from profiler.analysis.workers import WORKERS_ANSWER

# White text is legible on each, and none is the red that marks a culprit.
_PHASES = dict(
    zip(PHASES, ("#2f6fd0", "#7d55c7", "#b26a00", "#4b8423", "#a8489a", "#0c8276", "#56689a"))
)
_OWN_PHASES = ("#1a7fa0", "#857500", "#8a6248", "#6b6f76")

# Paler than the phases, so that compile time stands out in the bar.
_IMPORTS = ("#8fa3b8", "#b4c2d1")
_PARTS = {
    **dict.fromkeys(
        (records.PYTHON, records.BEFORE_PROFILING, BEFORE_WORKER, Activity.UNKNOWN.value), "#cfd3d8"
    ),
    records.PROFILER: "#9aa0a6",
    Activity.FILLING.value: "#e6b45e",
    Activity.LOADING.value: "#d9c98a",
    Activity.DATA.value: "#7cc4d8",
    **dict.fromkeys((Activity.EXECUTING.value, WORKERS_ANSWER), "#79c79a"),
    **dict.fromkeys(
        (Activity.SCRIPT.value, records.BEFORE_PADDLE, records.BEFORE_PYTHON), "#b9a5de"
    ),
    Activity.COLLECTING.value: "#c99a82",
    Activity.IDLE.value: "#e3e5e8",
    Activity.WAITING.value: "#eb9aa4",
}


def phase_colours(phases: Iterable[str]) -> dict[str, str]:
    """Returns a colour for each of these phases, in their order."""
    spare = cycle(_OWN_PHASES)
    return {phase: _PHASES.get(phase) or next(spare) for phase in dict.fromkeys(phases)}


def startup_colours(parts: Iterable[str]) -> dict[str, str]:
    imports = [name for name in parts if name.startswith(records.IMPORT)]
    known = {**_PARTS, **dict(zip(imports, cycle(_IMPORTS)))}
    return {**known, **phase_colours(name for name in parts if name not in known)}
