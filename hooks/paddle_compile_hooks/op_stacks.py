"""Keeps our frames out of the call stack that Paddle stores with each op.

Every release, PIR's C++ too, gets that stack from `traceback.extract_stack`, so that is replaced.
"""

from __future__ import annotations

import functools
import linecache
import sys
import traceback
from traceback import FrameSummary, StackSummary
from types import FrameType
from typing import Iterator

from paddle_compile_hooks.origins import HOOKS_ROOT
from paddle_compile_hooks.patching import Patches

MAX_REMEMBERED_FRAMES = 20_000

_STOCK_EXTRACT = vars(StackSummary)["extract"]


def hide_our_frames(patches: Patches, reuse_frames: bool = False) -> None:
    """`reuse_frames` wins back about what the hooks cost for each op; the stacks are the same."""
    remembered = _RememberedFrames()

    @functools.wraps(traceback.extract_stack)
    def extract_stack(f: FrameType | None = None, limit: int | None = None) -> StackSummary:
        frame = f or sys._getframe(1)
        is_plain = limit is None and not hasattr(sys, "tracebacklimit")
        if reuse_frames and is_plain and vars(StackSummary)["extract"] is _STOCK_EXTRACT:
            stack = remembered.stack_of(frame)
        else:
            stack = StackSummary.extract(_walk(frame), limit=limit)
        stack.reverse()
        return stack

    patches.set(traceback, "extract_stack", extract_stack)
    core = sys.modules.get("paddle.base.libpaddle")
    if core is not None and hasattr(core, "eval_frame_skip_file_prefix"):
        # Or SOT would compile our code. The call crashes on anything but a tuple.
        core.eval_frame_skip_file_prefix((HOOKS_ROOT,))


class _RememberedFrames:
    def __init__(self) -> None:
        # By the code's id and the instruction. The code is kept so that its id is not reused.
        self._frames: dict[tuple[int, int], tuple[FrameSummary | None, object]] = {}
        self._sources: dict[str, object] = {}  # what `linecache` held for each file

    def stack_of(self, top: FrameType) -> StackSummary:
        stack, files, known = StackSummary(), set(), self._frames
        frame: FrameType | None = top
        while frame is not None:
            key = (id(frame.f_code), frame.f_lasti)
            summary = (known.get(key) or self._remember(key, frame))[0]
            if summary is not None:
                stack.append(summary)
                files.add(summary.filename)
            frame = frame.f_back
        # Each file is still checked for each op: on a slow disk, that may be the stall to be found.
        for file in files:
            linecache.checkcache(file)
            if (
                linecache.cache.get(file) is not self._sources.get(file)
                or len(known) > MAX_REMEMBERED_FRAMES
            ):
                known.clear()
                self._sources.clear()
                return StackSummary.extract(_walk(top))
        return stack

    def _remember(
        self, key: tuple[int, int], frame: FrameType
    ) -> tuple[FrameSummary | None, object]:
        file, summary = frame.f_code.co_filename, None
        if not file.startswith(HOOKS_ROOT):
            summary = StackSummary.extract(iter([(frame, frame.f_lineno)]))[0]
            self._sources.setdefault(file, linecache.cache.get(file))
        entry = self._frames[key] = (summary, frame.f_code)
        return entry


def _walk(frame: FrameType | None) -> Iterator[tuple[FrameType, int]]:
    while frame is not None:
        if not frame.f_code.co_filename.startswith(HOOKS_ROOT):
            yield frame, frame.f_lineno
        frame = frame.f_back
