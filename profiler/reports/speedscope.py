"""`profile.speedscope.json`: each process's stacks in the order of time, for speedscope."""

from __future__ import annotations

import json
from collections import defaultdict
from itertools import count
from typing import Any, Mapping, Sequence

from profiler.analysis.model import Build, Profile
from profiler.analysis.stacks.call_tree import stacks_of
from profiler.analysis.time.slices import Slice
from profiler.capture.model import Frame


def render(profile: Profile) -> str:
    frames: dict[Frame, int] = defaultdict(count().__next__)
    profiles = [_profile(build, build.label, build.wait, frames) for build in profile.builds]
    profiles += [
        _profile(build, f"{build.label}: compile time", build.ledger.compiling, frames)
        for build in profile.builds
        if build.compile_seconds and len(build.ledger.compiling) < len(build.wait)
    ]
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "paddle-compile-prof",
        "name": "The whole wait",
        "activeProfileIndex": profile.builds.index(profile.slowest),
        "shared": {"frames": [_frame(frame) for frame in frames]},
        "profiles": profiles,
    }
    return json.dumps(document, separators=(",", ":")) + "\n"


def _profile(
    build: Build, name: str, slices: Sequence[Slice], frames: Mapping[Frame, int]
) -> dict[str, Any]:
    stacks = stacks_of(build, slices)
    distinct = {id(stack): stack for stack in stacks}
    numbered = {key: [frames[frame] for frame in stack] for key, stack in distinct.items()}
    weights = [round(each.seconds, 9) for each in slices]
    return {
        "type": "sampled",
        "name": name,
        "unit": "seconds",
        "startValue": 0,
        "endValue": sum(weights),
        "samples": [numbered[id(stack)] for stack in stacks],
        "weights": weights,
    }


def _frame(frame: Frame) -> dict[str, Any]:
    place = {"file": frame.file, "line": frame.line}
    return {"name": frame.function, **{key: value for key, value in place.items() if value}}
