"""`to_static` converts a method again for each object, as its cache drops bound methods at once.

A conversion writes a module, runs it, and copies the method's globals into it. Only the writing is
saved: each object still gets a function of its own, with the globals as they are then.
"""

from __future__ import annotations

import importlib.util
import inspect
import weakref
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from paddle_compile_hooks.accelerate.fixes.tracing.homes import at_home, in_each_home
from paddle_compile_hooks.accelerate.replacing import replace
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Function
from paddle_compile_hooks.shared import capabilities

_CONVERT = "program_translator:FunctionCache.convert_with_cache"


class _Conversion(NamedTuple):
    """The module that Paddle wrote for a function's code, and what it then took from it."""

    source: CodeType
    name: str
    spec: Any
    module: CodeType
    is_rebuilt: bool  # Paddle 3 makes a new function of the module's, to give it a closure.
    has_keyword_defaults: bool  # Before Paddle 3.2 that function loses them.

    def fits(self, function: Any) -> bool:
        return self.source is function.__code__ and self.name == function.__name__

    def repeat(self, function: Any) -> Any:
        # An empty cell raises here, before the module runs, as it does in Paddle 3.
        captured = _captured_by(function) if self.is_rebuilt else {}
        namespace = vars(importlib.util.module_from_spec(self.spec))
        exec(self.module, namespace)
        written = namespace[self.name]
        inherited = {
            name: value
            for name, value in function.__globals__.items()
            if not (name[:2] == name[-2:] == "__")
        }
        if not self.is_rebuilt:
            namespace.update(inherited)
            return written
        cells = tuple(
            _cell(captured.get(name, value)) for name, value in _captured_by(written).items()
        )
        rebuilt = FunctionType(
            written.__code__,
            {**namespace, **inherited},
            self.name,
            written.__defaults__,
            cells or None,
        )
        if self.has_keyword_defaults:
            rebuilt.__kwdefaults__ = written.__kwdefaults__
        return rebuilt


def _captured_by(function: Any) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    return {name: cell.cell_contents for name, cell in cells}


def _cell(value: object) -> Any:
    holder: Any = lambda: value  # noqa: E731
    return holder.__closure__[0]


def _conversion_of(function: Any, converted: Any) -> _Conversion | None:
    """None unless the module defines the function under its own name, and left it undecorated."""
    if not (
        inspect.isfunction(converted)
        and converted.__code__.co_name == function.__name__
        and converted.__code__.co_filename == converted.__globals__.get("__file__")
    ):
        return None
    spec = converted.__globals__["__spec__"]
    module = spec.loader.get_code(spec.name)
    return _Conversion(
        function.__code__,
        function.__name__,
        spec,
        module,
        is_rebuilt=capabilities.imported().has_pir,
        has_keyword_defaults=converted.__kwdefaults__ is not None,
    )


def apply(patches: Patches) -> None:
    conversions: weakref.WeakKeyDictionary[Any, _Conversion | None] = weakref.WeakKeyDictionary()

    def convert(original: Function, cache: Any, func: Any) -> Any:
        if not inspect.ismethod(func) or cache.exist(func):
            return original(cache, func)
        function = inspect.unwrap(func.__func__)
        if not inspect.isfunction(function):
            return original(cache, func)
        known = conversions.get(function)
        if known is not None and known.fits(function):
            cache._converted_static_func_caches[func] = known.repeat(function)
            return original(cache, func)
        converted = original(cache, func)
        conversions[function] = _conversion_of(function, converted)
        return converted

    replace(patches, at_home(_CONVERT), convert)


RELIES_ON = in_each_home(
    _CONVERT,
    "program_translator:FunctionCache._convert",
    "utils:ast_to_func",
    "utils:recover_globals_attribute",
    "utils:unwrap",
    "utils:wrap_as_closure",
    "origin_info:create_and_update_origin_info_map",
)
