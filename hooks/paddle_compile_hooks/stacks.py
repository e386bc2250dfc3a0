"""Reads the job's own call stack, and keeps our frames out of the stacks that Paddle stores."""

from __future__ import annotations

import functools
import os
import sys
import traceback
from types import FrameType
from typing import Iterator, NamedTuple

from paddle_compile_hooks.origins import CONVERTED_FOLDER, HOOKS_ROOT, LIBRARY, USER, place
from paddle_compile_hooks.patching import Patches

_CONVERTED = "converted"


class Site(NamedTuple):
    """A line of code. `file` is as Python knows it; reports shorten it."""

    file: str
    line: int
    function: str


class _Origins(dict):  # type: ignore[type-arg]
    """File name → origin. A hit costs one lookup, which matters for each frame of each op."""

    def __missing__(self, path: str) -> str:
        paddle_root = os.path.dirname(getattr(sys.modules.get("paddle"), "__file__", None) or "")
        converted = CONVERTED_FOLDER in path
        origin = self[path] = _CONVERTED if converted else place(path, "", paddle_root).origin
        return origin


origin_of = _Origins()


def user_frame(frame: FrameType | None) -> FrameType | None:
    """The innermost frame of the user's code or, where there is none, of a library's."""
    fallback = None
    while frame is not None:
        origin = origin_of[frame.f_code.co_filename]
        if origin is USER or (origin is _CONVERTED and origin_of[site_of(frame).file] is USER):
            return frame
        if origin is LIBRARY and fallback is None and "-packages/" in frame.f_code.co_filename:
            fallback = frame
        frame = frame.f_back
    return fallback


def site_of(frame: FrameType) -> Site:
    """The frame's line. A comprehension is named by the function that runs it."""
    named = frame
    while named.f_code.co_name.endswith(("comp>", "<genexpr>")) and named.f_back is not None:
        named = named.f_back
    site = Site(frame.f_code.co_filename, frame.f_lineno, named.f_code.co_name)
    return _before_conversion(site) if origin_of[site.file] is _CONVERTED else site


def _before_conversion(site: Site) -> Site:
    """`to_static` runs a rewritten copy of a function, and remembers where each line came from."""
    module = sys.modules.get("paddle.jit.dy2static.origin_info")
    info = getattr(module, "global_origin_info_map", {}).get((site.file, site.line))
    if info is None:
        return site
    return Site(info.location.filepath, info.location.lineno, info.function_name)


def user_site() -> Site | None:
    """The user's line that led to the caller."""
    frame = user_frame(sys._getframe(1))
    return None if frame is None else site_of(frame)


def hide_our_frames(patches: Patches) -> None:
    """Every Paddle release, PIR's C++ too, gets an op's stack from `traceback.extract_stack`."""

    @functools.wraps(traceback.extract_stack)
    def extract_stack(f: FrameType | None = None, limit: int | None = None) -> object:
        stack = traceback.StackSummary.extract(_walk(f or sys._getframe(1)), limit=limit)
        stack.reverse()
        return stack

    patches.set(traceback, "extract_stack", extract_stack)
    core = sys.modules.get("paddle.base.libpaddle")
    if core is not None and hasattr(core, "eval_frame_skip_file_prefix"):
        # Or SOT would compile our code. The call crashes on anything but a tuple.
        core.eval_frame_skip_file_prefix((HOOKS_ROOT,))


def _walk(frame: FrameType | None) -> Iterator[tuple[FrameType, int]]:
    while frame is not None:
        if not frame.f_code.co_filename.startswith(HOOKS_ROOT):
            yield frame, frame.f_lineno
        frame = frame.f_back
