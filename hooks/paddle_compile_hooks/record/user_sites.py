"""Finds the user's line in the job's own call stack."""

from __future__ import annotations

import sys
from types import FrameType
from typing import NamedTuple

from paddle_compile_hooks.shared.origins import USER, place_of


class CallSite(NamedTuple):
    """A line of code. `file` is as Python knows it; reports shorten it."""

    file: str
    line: int
    function: str


def user_frame(frame: FrameType | None) -> FrameType | None:
    """The innermost frame of the user's code or, where there is none, of a library's."""
    fallback = None
    while frame is not None:
        place = place_of[frame.f_code.co_filename]
        if (place_of[site_of(frame).file] if place.is_converted else place).origin is USER:
            return frame
        if place.is_installed and fallback is None:
            fallback = frame
        frame = frame.f_back
    return fallback


def site_of(frame: FrameType) -> CallSite:
    """The frame's line. A comprehension is named by the function that runs it."""
    named = frame
    while named.f_code.co_name.endswith(("comp>", "<genexpr>")) and named.f_back is not None:
        named = named.f_back
    site = CallSite(frame.f_code.co_filename, frame.f_lineno, named.f_code.co_name)
    return _before_conversion(site) if place_of[site.file].is_converted else site


def _before_conversion(site: CallSite) -> CallSite:
    """The line of the source that `to_static` has rewritten into this one."""
    module = sys.modules.get("paddle.jit.dy2static.origin_info")
    info = getattr(module, "global_origin_info_map", {}).get((site.file, site.line))
    if info is None:
        return site
    return CallSite(info.location.filepath, info.location.lineno, info.function_name)


def user_site() -> CallSite | None:
    """The user's line that led to the caller."""
    frame = user_frame(sys._getframe(1))
    return None if frame is None else site_of(frame)
