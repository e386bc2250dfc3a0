"""Reads Python and C++ stack frames, and picks those that matter."""

from __future__ import annotations

import re
from typing import Iterable

from paddle_compile_hooks.shared import origins
from profiler.capture.model import Frame

FRAMES_SHOWN = 4

_PADDLE_PYTHON = re.compile(r"(?:^|/python/)(paddle/(?:fluid|base|v2|nn|tensor|static|jit)/.+)")
_OLD_OR_WINDOWS_LIBRARY = re.compile(
    r"^.*/(?:lib(?:64)?/python2\.\d|(?i:(?:python|conda|envs/)[^/]*/lib))/(.+)"
)
_PADDLE_NATIVE = re.compile(r"^.*(paddle/(?:fluid|phi|pten|common|pir|cinn)/.+)")

_NUMBERED = re.compile(r"(?:(?<!\S)\d{1,3}\s+|\d{1,3} {2,})(?=[A-Za-z_])")
_NOT_PROSE = re.compile(r"::|_|^[a-z]+[A-Z]|^(?:in|de)flate$")  # as "2 GPUs" is
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_DECORATION = re.compile(r"\(anonymous namespace\)::|\[abi:\w+\]")
_SYMBOL = re.compile(r"[A-Za-z_][\w:~]*")
_MANGLED_PREFIX = re.compile(r"_?_ZZ?N?K?L?")
_MANGLED_LENGTH = re.compile(r"\d{1,3}")

# These are on every stack: the logger, the interpreter, the C runtime and the executors.
_PLUMBING = re.compile(
    r"""
      ^(?:google|std|boost|pybind11|__gnu_cxx)::
    | ^_*(?:Py|py|GI_|libc_|cxa_|Unwind|Z|start|clone|restore_rt|GOMP_|gomp_|pthread_)
    | ^(?:g?signal|raise|abort|main|run_mod|execute_native_thread_routine)$
    | ^(?:c?function_|call_function|fast_function|method_|slot_|(?:ext_)?do_call|gen_send|builtin_)
    | EnforceNotMet|TraceBackString|SignalHandle|ThrowExceptionToPython|ThreadPool
    | (?:Executor|Interpreter(?:Core)?|Instruction|Operator(?:Base|WithKernel)|OpHandle)::Run
    | Interpreter::Build|BuildOpFuncList
    """,
    re.VERBOSE,
)


def python_frame(path: str, line: int, function: str) -> Frame:
    path = path.replace("\\", "/")
    place = origins.Origins().place(f"/{path}")
    if place.origin != origins.USER:
        return Frame(place.file, line, function, place.origin)
    for pattern, owner in (
        (_PADDLE_PYTHON, origins.PADDLE),
        (_OLD_OR_WINDOWS_LIBRARY, origins.LIBRARY),
    ):
        found = pattern.search(path)
        if found:
            return Frame(found[1], line, function, owner)
    generated = path.startswith(("<frozen ", "<decorator-gen", "</", "<string>"))
    return Frame(path, line, function, origins.LIBRARY if generated else origins.USER)


def native_file(path: str) -> str:
    """A C++ file's path, without the folder that Paddle was built in."""
    return _PADDLE_NATIVE.sub(r"\1", path.replace("\\", "/"))


def numbered_functions(text: str) -> list[str]:
    """The functions of a stack that Paddle printed as `0 a::f(int)`, `1 a::g()`."""
    names = map(function_name, _NUMBERED.split(text)[1:])
    return [name for name in names if _NOT_PROSE.search(name)]


def function_name(frame: str) -> str:
    """`phi::Kernel` of `void phi::Kernel<float>(long) + 12`, or "" for a frame with no symbol."""
    text = _DECORATION.sub("", frame.lstrip(" \t").partition("\n")[0])
    for _ in range(12):  # innermost first; deeper nests than this hide no name
        text = _TEMPLATE_ARGUMENTS.sub("", text)
    words = re.split(r"[(<]", text)[0].split()[:3]
    qualified = [word for word in words if "::" in word]
    symbol = _SYMBOL.match(qualified[-1] if qualified else "".join(words[:1]))
    return _demangled(symbol[0].rstrip(":")) if symbol else ""


def _demangled(symbol: str) -> str:
    """A symbol's qualified name. Only that is read, since a terminal may have cut the rest."""
    prefix = _MANGLED_PREFIX.match(symbol)
    if not prefix:
        return symbol
    parts, at = [], prefix.end()
    length = _MANGLED_LENGTH.match(symbol, at)
    while length:
        at = length.end() + int(length[0])
        parts.append(symbol[length.end() : at])
        length = _MANGLED_LENGTH.match(symbol, at)
    return "::".join(parts) or symbol


def most_telling(functions: Iterable[str]) -> list[str]:
    """The first few functions that say what the process was doing."""
    kept = (name for name in functions if name and not _PLUMBING.search(name))
    return list(dict.fromkeys(kept))[:FRAMES_SHOWN]
