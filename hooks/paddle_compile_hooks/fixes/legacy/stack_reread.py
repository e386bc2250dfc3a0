"""Paddle stores its call stack in each op, and for that looks at every source file on it again.

Ops that are made at the same place, as those of repeated layers are, share one reading.
"""

from __future__ import annotations

import sys
import traceback
from types import FrameType
from typing import Any, Callable

from paddle_compile_hooks.fixes.fix import Fix
from paddle_compile_hooks.fixes.legacy.narrowing import Overlay, package
from paddle_compile_hooks.patching import Patches

_MOST_STACKS = 4096


def _once_for_each_stack(read: Callable[[], list[Any]]) -> Callable[[], list[Any]]:
    readings: dict[tuple[int, ...], tuple[list[Any], list[Any]]] = {}

    def reading() -> list[Any]:
        codes, places = [], []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            codes.append(frame.f_code)
            places.append(frame.f_lasti)
            frame = frame.f_back
        # Hashing code is slow. Its id will do, as the entry keeps it alive.
        key = (*map(id, codes), *places)
        known = readings.get(key)
        if known is None:
            if len(readings) >= _MOST_STACKS:
                readings.clear()
            known = readings[key] = codes, read()
        return known[1]

    return reading


def _apply(patches: Patches) -> None:
    # Both look `traceback` up when they run, to get the version that hides our frames.
    shared = Overlay(
        traceback,
        format_stack=_once_for_each_stack(lambda: traceback.format_stack()),
        extract_stack=_once_for_each_stack(lambda: list(map(tuple, traceback.extract_stack()))),
    )
    patches.set(sys.modules[f"{package()}.framework"], "traceback", shared)


FIX = Fix(
    name="stack-reread",
    cures=(),
    verified={
        "1.7.1": {
            "paddle.fluid.framework:Operator.__init__": "e16a7ba35775",
        },
        "2.6.2": {
            "paddle.base.framework:Operator.__init__": "c2b121afab33",
        },
    },
    apply=_apply,
)
