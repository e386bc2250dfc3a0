"""Holds back Python's garbage collector while an installed package is being imported.

An import makes many objects that stay, and the collector walks each of them several times. Here
it walks them once, as the outermost package is done. The user's own modules are not held, since
a whole job may run inside one.

This file runs at the start of every Python process of a job, so it imports next to nothing.
"""

from __future__ import annotations

import gc
import os

from paddle_compile_hooks.patching import import_events
from paddle_compile_hooks.patching.import_events import Import, is_a_library

# Young objects, in place of Python's 700. It bounds the garbage of an import that works for long.
HELD_THRESHOLD = 1_000_003

_MIDDLE_GENERATION = 1
_get_threshold = gc.get_threshold

_holder: Import | None = None
_own_threshold = 0  # the job's


def install() -> None:
    import_events.listen((_begins, _ends))


def remove() -> None:
    import_events.stop_listening((_begins, _ends))
    _release()


def _begins(module: Import) -> None:
    """The hold begins when a library's code first imports another module."""
    if _holder is None and module.outer is not None and is_a_library(module.outer.spec):
        _hold(module.outer)


def _ends(module: Import) -> None:
    if _holder is module:
        _release()


def _hold(holder: Import) -> None:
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
