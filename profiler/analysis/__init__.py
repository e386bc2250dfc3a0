"""Pure functions from a capture to findings."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from profiler.analysis.model import Profile
    from profiler.capture.model import Process


def analyse(processes: list[Process]) -> Profile:
    from profiler.analysis.pipeline import profile_of  # the sidecar imports this package too

    return profile_of(processes)
