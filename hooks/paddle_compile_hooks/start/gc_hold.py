"""Holds back Python's garbage collector while an installed package is being imported.

An import makes many objects that stay, and the collector walks each of them several times. Here
it walks them once, as the outermost package is done. The user's own modules are not held, since
a whole job may run inside one.

This file runs at the start of every Python process of a job, so it imports next to nothing.
"""

from __future__ import annotations

import gc
import os
import sys
from _thread import get_ident

from paddle_compile_hooks.patching.import_callbacks import is_a_library

# Young objects, in place of Python's 700. It bounds the garbage of an import that works for long.
HELD_THRESHOLD = 1_000_003

# The versions on which tests/fixes/launch passes. The hook below is on a private class.
PYTHONS = (3, 7), (3, 13)
IS_VERIFIED = PYTHONS[0] <= sys.version_info[:2] <= PYTHONS[1]

_MIDDLE_GENERATION = 1
_get_threshold = gc.get_threshold

# CPython enters this around each import. A hook there leaves no frame of ours beneath a module,
# where it would show in tracebacks and take the blame for warnings.
_importlib = sys.modules["_frozen_importlib"]
_ImportLock = getattr(_importlib, "_ModuleLockManager", object)

_innermost: dict[int, _Import | None] = {}  # by thread
_holder: _Import | None = None
_own_threshold = 0  # the job's


class _Import(_ImportLock):  # type: ignore[misc, valid-type]
    """One module's import. The hold begins when a library's code first imports another module."""

    def __enter__(self) -> None:
        super().__enter__()
        self._outer = outer = _innermost.get(get_ident())
        _innermost[get_ident()] = self
        if _holder is None and outer is not None:
            spec = getattr(sys.modules.get(outer._name), "__spec__", None)
            if spec is not None and is_a_library(spec):
                _hold(outer)

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        if self._outer is None:
            del _innermost[get_ident()]
        else:
            _innermost[get_ident()] = self._outer
        if _holder is self:
            _release()


def install() -> None:
    if IS_VERIFIED:
        _importlib._ModuleLockManager = _Import  # type: ignore[attr-defined]


def remove() -> None:
    _importlib._ModuleLockManager = _ImportLock  # type: ignore[attr-defined]
    _release()


def _hold(holder: _Import) -> None:
    global _holder, _own_threshold
    threshold = _get_threshold()[0]
    if gc.isenabled() and 0 < threshold < HELD_THRESHOLD:
        _holder, _own_threshold = holder, threshold
        gc.set_threshold(HELD_THRESHOLD)
        gc.get_threshold = _jobs_threshold


def _jobs_threshold() -> tuple[int, int, int]:
    """Stands in for `gc.get_threshold`: whoever saw our threshold might later set it for good."""
    young, middle, old = _get_threshold()
    return _own_threshold if young == HELD_THRESHOLD else young, middle, old


def _release() -> None:
    global _holder
    _holder = None
    if gc.get_threshold is _jobs_threshold:
        gc.get_threshold = _get_threshold
    young, middle, _ = _get_threshold()
    if young == HELD_THRESHOLD:  # else a package has chosen its own
        if gc.isenabled() and gc.get_count()[0] > _own_threshold * middle:
            gc.collect(_MIDDLE_GENERATION)  # Python would walk them twice to get this far
        gc.set_threshold(_own_threshold)


os.register_at_fork(after_in_child=_release)
