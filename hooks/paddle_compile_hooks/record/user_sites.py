"""Finds the user's line in a call stack: the job's own, or one that Paddle has stored."""

from __future__ import annotations

import re
import sys
from types import FrameType
from typing import NamedTuple

from paddle_compile_hooks.shared import capabilities
from paddle_compile_hooks.shared.origins import USER, place_of

_FRAME = re.compile(r'^ *File "(.+)", line (\d+), in (\S+)', re.MULTILINE)
_COMPREHENSIONS = ("comp>", "<genexpr>")  # how their names end


class CallSite(NamedTuple):
    """A line of code. `file` is as Python knows it; reports shorten it."""

    file: str
    line: int
    function: str


def user_frame(frame: FrameType | None) -> FrameType | None:
    """Returns the innermost frame of the user's code or, where there is none, of a library's."""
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
    """Returns the frame's line. A comprehension is named by the function that runs it."""
    named = frame
    while named.f_code.co_name.endswith(_COMPREHENSIONS) and named.f_back is not None:
        named = named.f_back
    site = CallSite(frame.f_code.co_filename, frame.f_lineno, named.f_code.co_name)
    return _before_conversion(site) if place_of[site.file].is_converted else site


def _before_conversion(site: CallSite) -> CallSite:
    """Returns the line of the source that `to_static` has rewritten into this one."""
    module = sys.modules.get("paddle.jit.dy2static.origin_info")
    info = getattr(module, "global_origin_info_map", {}).get((site.file, site.line))
    if info is None:
        return site
    return CallSite(info.location.filepath, info.location.lineno, info.function_name)


def user_site() -> CallSite | None:
    """Returns the user's line that led to the caller."""
    frame = user_frame(sys._getframe(1))
    return None if frame is None else site_of(frame)


def stored_stack(text: str) -> list[CallSite]:
    """Returns the frames, innermost first, that Paddle stores with an op and repeats in errors."""
    found = [CallSite(file, int(line), function) for file, line, function in _FRAME.findall(text)]
    return found[::-1] if capabilities.is_since(capabilities.STORES_OUTERMOST_FIRST) else found


def user_site_in(stack: list[CallSite]) -> CallSite | None:
    """Returns what `user_site` would have said while this stack was live."""
    own = [i for i, site in enumerate(stack) if place_of[site.file].origin is USER]
    installed = [i for i, site in enumerate(stack) if place_of[site.file].is_installed]
    if not own and not installed:
        return None
    index = (own or installed)[0]
    names = (s.function for s in stack[index:] if not s.function.endswith(_COMPREHENSIONS))
    return stack[index]._replace(function=next(names, stack[index].function))
