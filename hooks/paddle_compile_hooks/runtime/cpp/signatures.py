"""Reads the types of a C++ function's parameters from its mangled name."""

from __future__ import annotations

import ctypes
import re

from paddle_compile_hooks.runtime.cpp import library

_MAX_LENGTH = 8192
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_NAMESPACE = re.compile(r"\w+::")


def parameters_of(name: str) -> str | None:
    """The parameters, such as `Program*, string const&`, or None if the name cannot be read.

    Namespaces and template arguments are left out.
    """
    text = _demangled(name)
    while _TEMPLATE_ARGUMENTS.search(text):
        text = _TEMPLATE_ARGUMENTS.sub("", text)
    found = re.fullmatch(r"[^(]*\((.*)\)( const)?", text)
    return found and _NAMESPACE.sub("", found[1]).replace("basic_string", "string")


def _demangled(name: str) -> str:
    text = ctypes.create_string_buffer(_MAX_LENGTH)
    library.load().timing_demangle(name.encode(), text, ctypes.c_size_t(_MAX_LENGTH))
    return text.value.decode()
