"""Digests a fix's own code, so that verified.json tells when a fix was edited after its tests.

That code is its function, each definition in `accelerate` that this reaches by name, and its C++.
Comments, docstrings, annotations and layout do not count, nor does the version of Python.
"""

from __future__ import annotations

import ast
import functools
import hashlib
import re
from pathlib import Path
from typing import Any, Iterator

from paddle_compile_hooks.accelerate import fixes
from paddle_compile_hooks.shared.origins import HOOKS_ROOT

ACCELERATE = "paddle_compile_hooks.accelerate."
CPP = Path(HOOKS_ROOT, "runtime", "cpp")

_LITERALS = ("Constant", "Num", "Str", "Bytes", "NameConstant")  # Python 3.7 has the last four
_IGNORED_FIELDS = ("annotation", "returns", "ctx")
_CPP_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\])*"|\w+|\S)', re.DOTALL)


def digest(name: str) -> str:
    apply = fixes.load(name).apply
    parts: list[Any] = []
    if isinstance(apply, functools.partial):  # a row of the table of C++ fixes
        parts += [apply.keywords, *_cpp_tokens(f"{name.replace('-', '_')}.cpp", set())]
        apply = apply.func
    parts += _definitions(apply.__module__, apply.__name__, set())
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _cpp_tokens(file: str, seen: set[str]) -> Iterator[str]:
    """Yields the tokens of a file, and of each header of ours that it includes."""
    if file not in seen:
        seen.add(file)
        text = (CPP / file).read_text(encoding="utf-8")
        yield from filter(None, _CPP_TOKEN.findall(text))
        for header in re.findall(r'#include "(.*)"', text):
            yield from _cpp_tokens(header, seen)


def _definitions(module: str, name: str, seen: set[tuple[str, str]]) -> Iterator[Any]:
    """Yields the shape of a module's name, and of each name that this uses in turn."""
    if (module, name) in seen or not module.startswith(ACCELERATE) or module == fixes.__name__:
        return
    seen.add((module, name))
    for node in _statements(module):
        if isinstance(node, ast.ImportFrom):
            if name in (alias.name for alias in node.names):
                yield from _definitions(str(node.module), name, seen)
        elif name in _defined_by(node):
            shape = _shape(node)
            yield shape
            for used in re.findall(r"\('Name', \{'id': '(\w+)'", repr(shape)):
                yield from _definitions(module, used, seen)


@functools.lru_cache(maxsize=None)
def _statements(module: str) -> list[ast.stmt]:
    path = Path(HOOKS_ROOT, *module.split(".")[1:]).with_suffix(".py")
    return ast.parse(path.read_text(encoding="utf-8")).body


def _defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return [node.name]
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return [each.id for each in names if isinstance(each.ctx, ast.Store)]


def _shape(node: Any) -> Any:
    """Returns a syntax tree as plain data, which is equal on every Python."""
    kind = type(node).__name__
    if isinstance(node, list):
        return [_shape(each) for each in node if not _is_docstring(each)]
    if kind in _LITERALS:
        return [ast.literal_eval(node)]
    if kind == "Index":  # before Python 3.9
        return _shape(node.value)
    if not isinstance(node, ast.AST):
        return node
    fields = (each for each in sorted(ast.iter_fields(node)) if each[0] not in _IGNORED_FIELDS)
    return kind, {field: _shape(value) for field, value in fields if value}


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and type(node.value).__name__ in _LITERALS
