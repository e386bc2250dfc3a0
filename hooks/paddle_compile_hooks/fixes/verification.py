"""Tells whether Paddle's code is the code that a fix was verified against."""

from __future__ import annotations

import dis
import hashlib
import inspect
import linecache
import os
import sys
from types import CodeType
from typing import Any, Iterator, Mapping

from paddle_compile_hooks.fixes.fix import locate
from paddle_compile_hooks.origins import HOOKS_ROOT


def objection(digests: Mapping[str, str]) -> str | None:
    """Why a fix that relies on these targets must stand down, or None."""
    for target, expected in digests.items():
        name = target.replace(":", ".")
        try:
            if digest(target) != expected:
                return f"{name} is not the code that the fix was verified against"
        except AttributeError:
            return f"this Paddle has no {name}"
    return None


def digest(target: str) -> str:
    """Of the source that a "module:dotted.name" runs now, with any wrapper that is not ours."""
    layers = _layers(inspect.getattr_static(*locate(target)))
    return hashlib.sha256("\0".join(layers).encode()).hexdigest()[:12]


def _layers(function: Any) -> Iterator[str]:
    paddle_root = os.path.dirname(sys.modules["paddle"].__file__ or "") + os.sep
    while function is not None:
        if isinstance(function, property):
            function = function.fget
        # Static and class methods, and the methods of C++ classes.
        function = getattr(function, "__func__", function)
        if not inspect.isfunction(function):
            yield type(function).__name__
        elif function.__code__.co_filename.startswith(paddle_root):
            yield _source(function.__code__)
        elif not function.__code__.co_filename.startswith(HOOKS_ROOT):
            # Paddle's own decorators come from libraries, whose source varies by version.
            yield "foreign"
        function = inspect.getattr_static(function, "__wrapped__", None)


def _source(code: CodeType) -> str:
    """As `inspect.getsource`, whose tokenizer is too slow to run at the start of every job."""
    lines = linecache.getlines(code.co_filename)
    start = code.co_firstlineno - 1
    if start >= len(lines):
        return ""
    body_indent = lines[start][: -len(lines[start].lstrip())] + " "
    end = max(line or 0 for _, line in dis.findlinestarts(code))
    while end < len(lines) and (lines[end].isspace() or lines[end].startswith(body_indent)):
        end += 1
    return "".join(lines[start:end]).rstrip()
