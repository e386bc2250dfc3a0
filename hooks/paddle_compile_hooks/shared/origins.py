"""Tells the user's code from Paddle's, from other libraries' and from ours."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

USER = "user"
PADDLE = "paddle"
LIBRARY = "library"
NATIVE = "native"
TOOL = "tool"

HOOKS_ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
CONVERTED_FOLDER = "/to_static_tmp/"
CONVERTED = "to_static/"  # how the short name of a file in it begins

_NATIVE = re.compile(r"\.(?:so(?:\.\d+)*|c|cc|cpp|h|hpp|tcc|S)$|^\?*$")
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.+)")
_STANDARD = re.compile(r".*/lib(?:64)?/python3\.\d+/(.+)")
_GENERATED = re.compile(rf".*{CONVERTED_FOLDER}(?:\d+/)?(.+)")
_WRITTEN_BY_SOT = re.compile(r"^[#$](?:.*@)?(.+?)(?:_[0-9a-f]{5})*$")


class Place(NamedTuple):
    """A file's short name, and whose code it holds."""

    file: str
    origin: str


def place(path: str, cwd: str, paddle_root: str | None = None) -> Place:
    """Where a code object's file name belongs. Needs no access to the file."""
    if _NATIVE.search(path):
        return Place(os.path.basename(path), NATIVE)
    if "/paddle_compile_hooks/" in path:
        return Place(path[path.rindex("paddle_compile_hooks/") :], TOOL)
    if paddle_root and path.startswith(paddle_root + "/"):
        return Place("paddle" + path[len(paddle_root) :], PADDLE)
    if path.startswith(("<frozen ", "<decorator-gen-", "<__array_function__")):
        return Place(path, LIBRARY)
    generated = _GENERATED.match(path)
    if generated:
        return Place(CONVERTED + generated.group(1), LIBRARY)
    packaged = _INSTALLED.match(path) or _STANDARD.match(path)
    if packaged:
        short = packaged.group(1)
        return Place(short, PADDLE if short.startswith("paddle/") else LIBRARY)
    path = os.path.normpath(path)
    return Place(path[len(cwd) + 1 :] if path.startswith(cwd + "/") else path, USER)


def plain_name(function: str) -> str:
    """SOT names its copy of `forward` like `#forward_af1a0` or `$resume_3@forward_af1a0`."""
    return _WRITTEN_BY_SOT.sub(r"\1", function)
