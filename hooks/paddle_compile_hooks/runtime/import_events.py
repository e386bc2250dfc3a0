"""Tells listeners when the import of each module begins and ends.

CPython enters a lock manager around each import. A hook there leaves no frame of ours beneath a
module, where it would show in tracebacks and take the blame for warnings.

This file runs at the start of every Python process of a job, so it imports next to nothing.
"""

from __future__ import annotations

import sys
from _thread import get_ident

from paddle_compile_hooks.shared.origins import LIBRARY, place_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Tuple

    Listener = Tuple[Callable[["Import"], None], Callable[["Import"], None]]

# The versions on which tests/fixes/launch passes. The hook below is on a private class.
PYTHONS = (3, 7), (3, 13)
IS_VERIFIED = PYTHONS[0] <= sys.version_info[:2] <= PYTHONS[1]

_importlib = sys.modules["_frozen_importlib"]
_ImportLock = getattr(_importlib, "_ModuleLockManager", object)

_innermost: dict[int, Import] = {}  # by thread
_listeners: list[Listener] = []


class Import(_ImportLock):  # type: ignore[misc, valid-type]
    """One module's import."""

    def __enter__(self) -> None:
        super().__enter__()
        self.name: str = self._name
        self.outer = _innermost.get(get_ident())
        _innermost[get_ident()] = self
        for begins, _ in _listeners:
            begins(self)

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        if self.outer is None:
            del _innermost[get_ident()]
        else:
            _innermost[get_ident()] = self.outer
        for _, ends in _listeners:
            ends(self)

    @property
    def spec(self) -> Any:
        return getattr(sys.modules.get(self.name), "__spec__", None)


def innermost() -> Import | None:
    return _innermost.get(get_ident())


def listen(listener: Listener) -> None:
    if IS_VERIFIED and listener not in _listeners:
        _listeners.append(listener)
        _importlib._ModuleLockManager = Import  # type: ignore[attr-defined]


def stop_listening(listener: Listener) -> None:
    if listener in _listeners:
        _listeners.remove(listener)
        if not _listeners:
            _importlib._ModuleLockManager = _ImportLock  # type: ignore[attr-defined]


def is_a_library(spec: Any) -> bool:
    """Tells whether a module is a library's, whose own imports are a part of its cost."""
    folders = getattr(spec, "submodule_search_locations", None) or [""]  # of a namespace package
    file = spec.origin if getattr(spec, "has_location", False) else next(iter(folders), "")
    is_paddle = getattr(spec, "name", "").partition(".")[0] == "paddle"
    return is_paddle or place_of[file].origin is LIBRARY
