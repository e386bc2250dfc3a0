"""Paddle's C++ asks `traceback` for each op's stack, which checks every source file on it again.

Ops that are made at the same place, as those of repeated layers are, share one reading.
"""

from __future__ import annotations

import functools
import sys
from traceback import StackSummary
from types import FrameType
from typing import Any, Iterable

from paddle_compile_hooks.fixes.fix import Fix
from paddle_compile_hooks.fixes.pir.walking import require_known_core
from paddle_compile_hooks.origins import PADDLE
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.user_sites import origin_of

_MOST_STACKS = 4096
_AS_FOR_AN_OP = {"limit": None}


def _apply(patches: Patches) -> None:
    require_known_core()
    original = vars(StackSummary)["extract"].__func__
    readings: dict[tuple[Any, ...], tuple[list[Any], list[Any]]] = {}

    def extract(kind: Any, frame_gen: Iterable[tuple[FrameType, int]], **options: Any) -> Any:
        if options != _AS_FOR_AN_OP:
            return original(kind, frame_gen, **options)
        frames = list(frame_gen)
        codes = [frame.f_code for frame, _ in frames]
        if not codes or origin_of[codes[0].co_filename] != PADDLE:
            return original(kind, frames, **options)
        # Hashing code is slow. Its id will do, as the entry keeps it alive.
        key = (getattr(sys, "tracebacklimit", None), *map(id, codes), *[at[1] for at in frames])
        known = readings.get(key)
        if known is None:
            if len(readings) >= _MOST_STACKS:
                readings.clear()
            known = readings[key] = codes, original(kind, frames, **options)
        return kind(known[1])

    wrapper: Any = functools.wraps(original)(extract)
    patches.set(StackSummary, "extract", classmethod(wrapper))


FIX = Fix(
    name="source-reread",
    cures=(),
    verified={"3.3.1": {"traceback:StackSummary.extract": "656771905e1e"}},
    apply=_apply,
)
