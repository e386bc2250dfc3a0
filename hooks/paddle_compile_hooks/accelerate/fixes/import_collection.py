"""Holds back Python's garbage collector while an installed package is being imported.

An import makes many objects that stay, and the collector walks each of them several times. Here
it walks them once, while they are new and in the CPU's cache, and those that live on count as old.
The user's own modules are not held, since a whole job may run inside one.
"""

from __future__ import annotations

import gc
import platform
import sys
import threading
import weakref

from paddle_compile_hooks.accelerate.fixes import fix
from paddle_compile_hooks.runtime import import_events, system
from paddle_compile_hooks.runtime.import_events import Import, is_a_library
from paddle_compile_hooks.runtime.patches import Patches

# Young collections for each older one, in place of Python's 10. That is about a million objects,
# and so bounds the garbage of an import that works for long.
HELD_THRESHOLD = 1409

# Aging puts off the next full collection, so it is not worth that after a small import.
_FEW_COLLECTIONS = 2
_FEWEST_FROZEN = 1000  # by a call of `gc.freeze`; Python 3.12 freezes a few hundred by itself
_get_threshold = gc.get_threshold

_holder: object = None  # the import whose end ends the hold
_own_threshold = 0  # the job's


def _obstacle() -> str | None:
    version = platform.python_version()
    return None if import_events.IS_VERIFIED else f"not verified against Python {version}"


@fix("import-collection", obstacle=_obstacle)
def import_collection(patches: Patches) -> None:
    patches.add(_release)
    patches.add(system.after_fork(_release))
    import_events.listen((_begins, _ends))
    patches.add(lambda: import_events.stop_listening((_begins, _ends)))
    _hold_import_under_way()


def _hold_import_under_way() -> None:
    """Holds for the outermost library that this thread is importing, such as Paddle.

    No listener hears of the end of that import. Its lock is freed then, even after an error.
    """
    for name, reference in list(sys.modules["_frozen_importlib"]._module_locks.items()):
        lock, spec = reference(), getattr(sys.modules.get(name), "__spec__", None)
        if lock is not None and lock.owner == threading.get_ident() and is_a_library(spec):
            _hold(weakref.ref(lock, _ends))
            return


def _begins(module: Import) -> None:
    """Begins the hold when a library's code first imports another module."""
    if _holder is None and module.outer is not None and is_a_library(module.outer.spec):
        _hold(module.outer)


def _ends(holder: object) -> None:
    if _holder is holder:
        _release()


def _hold(holder: object) -> None:
    global _holder, _own_threshold
    young, middle, _ = _get_threshold()
    if gc.isenabled() and young and middle < HELD_THRESHOLD:
        _holder, _own_threshold = holder, middle
        gc.set_threshold(young, HELD_THRESHOLD)
        gc.get_threshold = _jobs_threshold


def _jobs_threshold() -> tuple[int, int, int]:
    """Stands in for `gc.get_threshold`: whoever saw our threshold might later set it for good."""
    young, middle, old = _get_threshold()
    return young, _own_threshold if middle == HELD_THRESHOLD else middle, old


def _release() -> None:
    global _holder
    _holder = None
    if gc.get_threshold is _jobs_threshold:
        gc.get_threshold = _get_threshold
    young, middle, _ = _get_threshold()
    if middle == HELD_THRESHOLD:  # else a package has chosen its own
        if gc.isenabled() and young and gc.get_count()[1] > _own_threshold * _FEW_COLLECTIONS:
            _age_survivors()
        gc.set_threshold(young, _own_threshold)


def _age_survivors() -> None:
    """Moves what has outlived a collection to the oldest generation, without walking it."""
    if gc.get_freeze_count() < _FEWEST_FROZEN:  # what the job has frozen must stay so
        gc.collect(0)
        gc.freeze()
        gc.unfreeze()
