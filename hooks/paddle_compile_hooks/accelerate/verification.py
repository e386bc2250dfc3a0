"""Tells whether Paddle's code is the code that a fix was verified against.

`verified.json` is written by tools/verify_fixes.py. For each release it holds the source commit,
the fixes that passed their tests there, a digest of each one's own code and of all that it relies
on, and whether the predictor's cache passed its tests.

A fix relies on targets, as `patches` names them. One that reads `module:first..last` is the machine
code between two symbols of an extension module.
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
from typing import Any, Iterator, Sequence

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
    return [*next((each["fixes"] for each in releases().values() if each["commit"] == commit), ())]


def has_cache_at(commit: str) -> bool:
    return any(each["commit"] == commit and each.get("cache") for each in releases().values())


def objection(name: str, relies_on: Sequence[str], needs_commit: bool) -> str | None:
    """Says why a fix must stand down, if it must. It goes by the code, not by the version."""
    paddle = capabilities.imported()
    verified = [release for release in releases().values() if name in release["fixes"]]
    if needs_commit:
        verified = [release for release in verified if release["commit"] == paddle.commit]
    if not verified:
        return f"not verified against Paddle {paddle.version} (commit {paddle.commit[:8]})"
    for target in relies_on:
        if module_of(target) in sys.modules or not paddle.has(module_of(target)):
            found = digest(target)
            verified = [release for release in verified if release["digests"].get(target) == found]
            if not verified:
                code = "this build's machine code" if is_machine_code(target) else target
                return f"{code.replace(':', '.')} is not the code that was verified"
    return None


def is_machine_code(target: str) -> bool:
    return ".." in target


def digest(target: str) -> str | None:
    """Returns a digest of the code that a target runs now, or None if it is missing."""
    text = _machine_code(target) if is_machine_code(target) else _source(target)
    return None if text is None else hashlib.sha256(text.encode()).hexdigest()[:12]


@functools.lru_cache(maxsize=None)
def _machine_code(target: str) -> str | None:
    from paddle_compile_hooks.accelerate.machine_code import calls_between

    module, _, symbols = target.partition(":")
    return calls_between(capabilities.module(module).__file__, *symbols.split(".."))


def _source(target: str) -> str | None:
    try:
        function = inspect.getattr_static(*locate(target))
    except MissingTarget:
        return None
    return "\0".join(layers(function, target.partition(":")[0].partition(".")[0]))


def layers(function: Any, package: str = "paddle") -> Iterator[str]:
    """Yields the source of a function and of each wrapper but ours, or a word if there is none."""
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
    """Returns a function's source. `inspect.getsource` is too slow for the start of every job."""
    lines = linecache.getlines(code.co_filename)
    start = code.co_firstlineno - 1
    if start >= len(lines):
        return ""
    body_indent = lines[start][: -len(lines[start].lstrip())] + " "
    end = max(line or 0 for _, line in dis.findlinestarts(code))
    while end < len(lines) and (lines[end].isspace() or lines[end].startswith(body_indent)):
        end += 1
    return "".join(lines[start:end]).rstrip()
