"""`to_static` converts a method again for each object, as its cache drops bound methods at once.

A conversion writes a module, runs it, and copies the method's globals into it. Only the writing is
saved: each object still gets a function of its own, with the globals as they are then.
"""

from __future__ import annotations

import importlib.util
import inspect
import sys
import weakref
from types import CodeType
from typing import Any, NamedTuple

from paddle_compile_hooks.fixes.replacing import replace
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function

_CACHE = "paddle.jit.dy2static.program_translator:FunctionCache"


class _Conversion(NamedTuple):
    """The module that Paddle wrote for a function's code."""

    source: CodeType
    spec: Any
    module: CodeType

    def repeat(self, function: Any) -> Any:
        module = importlib.util.module_from_spec(self.spec)
        exec(self.module, vars(module))
        converted = getattr(module, function.__name__)
        sys.modules["paddle.jit.dy2static.utils"].recover_globals_attribute(function, converted)
        return converted


def _is_plain(function: Any, converted: Any) -> bool:
    """Whether the module defines the function under its own name, and left it undecorated."""
    return (
        inspect.isfunction(converted)
        and converted.__code__.co_name == function.__name__
        and converted.__code__.co_filename == converted.__globals__.get("__file__")
    )


def apply(patches: Patches) -> None:
    conversions: weakref.WeakKeyDictionary[Any, _Conversion] = weakref.WeakKeyDictionary()

    def convert(original: Function, cache: Any, func: Any) -> Any:
        if not inspect.ismethod(func) or cache.exist(func):
            return original(cache, func)
        function = inspect.unwrap(func.__func__)
        if not inspect.isfunction(function):
            return original(cache, func)
        known = conversions.get(function)
        if known is not None and known.source is function.__code__:
            cache._converted_static_func_caches[func] = known.repeat(function)
            return original(cache, func)
        converted = original(cache, func)
        if _is_plain(function, converted):
            spec = converted.__globals__["__spec__"]
            module = spec.loader.get_code(spec.name)
            conversions[function] = _Conversion(function.__code__, spec, module)
        return converted

    replace(patches, f"{_CACHE}.convert_with_cache", convert)


RELIES_ON = (
    "paddle.jit.dy2static.utils:ast_to_func",
    "paddle.jit.dy2static.utils:recover_globals_attribute",
    "paddle.jit.dy2static.utils:unwrap",
    "paddle.jit.dy2static.origin_info:create_and_update_origin_info_map",
)
