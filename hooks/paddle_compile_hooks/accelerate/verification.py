"""Tells whether Paddle's code is the code that a fix was verified against.

`verified.json` is written by tools/verify_fixes.py. For each release it holds the source commit,
the fixes that passed their tests there, a digest of each function that they rely on, and whether
the predictor's cache passed its tests.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import inspect
import json
import linecache
import os
import sys
from pathlib import Path
from types import CodeType
from typing import Any, Iterator

from paddle_compile_hooks.runtime.patches import MissingTarget, locate, module_of
from paddle_compile_hooks.shared import capabilities
from paddle_compile_hooks.shared.origins import HOOKS_ROOT

FILE = Path(__file__).with_name("verified.json")


class StandDown(Exception):
    """A fix or the cache cannot be applied here. The message says why."""


@functools.lru_cache(maxsize=None)
def releases() -> dict[str, Any]:
    return dict(json.loads(FILE.read_text(encoding="utf-8")))


def verified_at(commit: str) -> list[str]:
    return next((each["fixes"] for each in releases().values() if each["commit"] == commit), [])


def has_cache_at(commit: str) -> bool:
    return any(each["commit"] == commit and each.get("cache") for each in releases().values())


def objection(name: str, fix: Any) -> str | None:
    """Why a fix must stand down, or None. It goes by the code, whatever the version says."""
    paddle = capabilities.imported()
    verified = [release for release in releases().values() if name in release["fixes"]]
    if getattr(fix, "NEEDS_VERIFIED_COMMIT", False):
        verified = [release for release in verified if release["commit"] == paddle.commit]
    if not verified:
        return f"not verified against Paddle {paddle.version} (commit {paddle.commit[:8]})"
    for target in fix.RELIES_ON:
        if module_of(target) in sys.modules or not paddle.has(module_of(target)):
            found = digest(target)
            verified = [release for release in verified if release["digests"].get(target) == found]
            if not verified:
                return f"{target.replace(':', '.')} is not the code that was verified"
    return None


def digest(target: str) -> str | None:
    """Of the source that a target runs now, with any wrapper that is not ours. None if missing."""
    try:
        function = inspect.getattr_static(*locate(target))
    except MissingTarget:
        return None
    text = "\0".join(layers(function, target.partition(":")[0].partition(".")[0]))
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def layers(function: Any, package: str = "paddle") -> Iterator[str]:
    """The source of a function and of each wrapper around it, or a word where there is none."""
    root = sys.modules[package].__path__[0] + os.sep
    while function is not None:
        if isinstance(function, property):
            function = function.fget
        # Static and class methods, and the methods of C++ classes.
        function = getattr(function, "__func__", function)
        if not inspect.isfunction(function):
            yield type(function).__name__
        elif function.__code__.co_filename.startswith(root):
            yield source_of(function.__code__)
        elif not function.__code__.co_filename.startswith(HOOKS_ROOT):
            # Paddle's own decorators come from libraries, whose source varies by version.
            yield "foreign"
        function = inspect.getattr_static(function, "__wrapped__", None)


def source_of(code: CodeType) -> str:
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
