"""The `compile_check` fixture. It is here because a project may have its own `profiler.py`.

pytest loads this wherever the package is installed, so the profiler is imported only on use.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Callable, Iterator, Sequence

import pytest

PACKAGE = "profiler"

_set_aside: dict[str, ModuleType] = {}  # whichever `profiler` is not in `sys.modules` just now


@pytest.fixture
def compile_check(tmp_path_factory: pytest.TempPathFactory) -> CompileCheck:
    """Asserts that a Paddle build stays linear (`assert_linear`) or short (`assert_within`)."""
    return CompileCheck(lambda: tmp_path_factory.mktemp("compile-prof"))


class CompileCheck:
    """Keywords are those of `profiler.enable`, such as `fix=True`."""

    def __init__(self, new_folder: Callable[[], Path]) -> None:
        self._new_folder = new_folder

    def assert_linear(
        self, build: Callable[[int], object], sizes: Sequence[int], **options: Any
    ) -> None:
        """Calls `build(size)` for each size, and fails if any part of it grows superlinearly."""
        __tracebackhide__ = True
        self._check("linear", build, sizes, options)

    def assert_within(self, build: Callable[[], object], seconds: float, **options: Any) -> None:
        """Calls `build()`, and fails if its compile time is over the budget."""
        __tracebackhide__ = True
        self._check("within", build, seconds, options)

    def _check(
        self, name: str, build: Callable[..., object], limit: object, options: dict[str, Any]
    ) -> None:
        __tracebackhide__ = True
        is_shadowed = _is_shadowed()
        exchanged = _exchanged if is_shadowed else contextlib.nullcontext

        def their_build(*size: int) -> None:
            with exchanged():
                build(*size)

        with exchanged():
            if is_shadowed and PACKAGE not in sys.modules:
                _import_ours()
            check = getattr(importlib.import_module(f"{PACKAGE}.checks"), name)
            failure = check(their_build, limit, self._new_folder(), **options)
        if failure:
            raise AssertionError(failure)


def _is_shadowed() -> bool:
    from paddle_compile_hooks.bootstrap.entry import holds_our_profiler

    spec = importlib.util.find_spec(PACKAGE)
    origin = (spec and spec.origin) or ""
    return not origin.endswith("__init__.py") or not holds_our_profiler(
        os.path.dirname(os.path.dirname(origin))
    )


def _import_ours() -> None:
    from paddle_compile_hooks.bootstrap.entry import holds_our_profiler

    path = sys.path[:]
    sys.path.sort(key=lambda entry: not holds_our_profiler(entry))
    try:
        importlib.import_module(PACKAGE)
    finally:
        sys.path[:] = path


@contextlib.contextmanager
def _exchanged() -> Iterator[None]:
    """Puts ours in the place of the project's `profiler`; nested, it puts the project's back."""
    _exchange()
    try:
        yield
    finally:
        _exchange()


def _exchange() -> None:
    global _set_aside
    names = [name for name in sys.modules if name.partition(".")[0] == PACKAGE]
    incoming, _set_aside = _set_aside, {name: sys.modules.pop(name) for name in names}
    sys.modules.update(incoming)
