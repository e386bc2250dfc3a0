"""Puts a check around a function of Paddle's, in whichever module this release keeps it."""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import Any, Callable, Iterable

from paddle_compile_hooks import faults
from paddle_compile_hooks.imports import ImportWatcher
from paddle_compile_hooks.patching import Patches, resolve
from paddle_compile_hooks.wrappers import Arguments, Enter, Function, Keywords, Leave, around


def release() -> tuple[int, int]:
    """Paddle's major and minor version. A build from source says 0.0.0, and is taken as new."""
    major, minor = map(int, sys.modules["paddle"].__version__.split(".")[:2])
    return (major, minor) if major else (3, 99)


def in_base(name: str) -> tuple[str, str]:
    """The two names that a module has had: `paddle.fluid` became `paddle.base`."""
    return f"paddle.base.{name}", f"paddle.fluid.{name}"


def argument(args: Arguments, kwargs: Keywords, index: int, name: str) -> Any:
    """An argument however it was passed, or None."""
    return args[index] if len(args) > index else kwargs.get(name)


def first_argument(args: Arguments, kwargs: Keywords) -> Any:
    """The `enter` of a method whose `leave` needs only `self`."""
    return args[0]


class Hooks:
    """Installs wrappers. What a release lacks is left out in silence."""

    def __init__(self, patches: Patches, imports: ImportWatcher) -> None:
        self.active = True
        self._patches = patches
        self._imports = imports

    def around(
        self, modules: Iterable[str], path: str, enter: Enter, leave: Leave | None = None
    ) -> None:
        """See `wrappers.around`."""

        def enter_if_active(args: Arguments, kwargs: Keywords) -> Any:
            return enter(args, kwargs) if self.active else None

        part = f"the hazard check of {path}"
        self.replace(modules, path, lambda original: around(original, part, enter_if_active, leave))

    def replace(
        self, modules: Iterable[str], path: str, wrap: Callable[[Function], Function]
    ) -> None:
        """Replaces a function or a `Class.method` by what `wrap` makes of it."""
        for module in modules:
            self._imports.when_imported(module, functools.partial(self._patch, path, wrap))

    def _patch(self, path: str, wrap: Callable[[Function], Function], module: ModuleType) -> None:
        try:
            owner, name = resolve(module, path)
            original = getattr(owner, name)
        except AttributeError:
            return
        try:
            if owner is module:
                self._patches.set_everywhere([(original, wrap(original))])
            elif name in vars(owner):
                self._patches.set(owner, name, wrap(original))
        except Exception as fault:
            faults.report(f"the hazard check of {path}", fault)
