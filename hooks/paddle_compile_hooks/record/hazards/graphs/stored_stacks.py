"""Reads the stack that Paddle stores with each op and repeats in its error messages."""

from __future__ import annotations

import re

from paddle_compile_hooks.record.user_sites import CallSite
from paddle_compile_hooks.shared import capabilities
from paddle_compile_hooks.shared.origins import USER, place_of

_FRAME = re.compile(r'^ *File "(.+)", line (\d+), in (\S+)', re.MULTILINE)


def frames(text: str) -> list[CallSite]:
    """The frames that the text names, innermost first."""
    found = [CallSite(file, int(line), function) for file, line, function in _FRAME.findall(text)]
    return found[::-1] if capabilities.imported().stores_outermost_frame_first else found


def users_line(stack: list[CallSite]) -> CallSite | None:
    """What `user_sites.user_site` would have said while this stack was live."""
    own = [i for i, site in enumerate(stack) if place_of[site.file].origin is USER]
    installed = [i for i, site in enumerate(stack) if place_of[site.file].is_installed]
    if not own and not installed:
        return None
    index = (own or installed)[0]
    names = (s.function for s in stack[index:] if not s.function.endswith(("comp>", "<genexpr>")))
    return stack[index]._replace(function=next(names, stack[index].function))
