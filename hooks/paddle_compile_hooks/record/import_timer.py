"""Times the import of each installed package, and Python's compiling of those with no bytecode.

This file runs at the start of every Python process of a job, so it imports next to nothing.
"""

from __future__ import annotations

import os
import sys
import time
from _thread import get_ident
from time import monotonic_ns as clock

from paddle_compile_hooks.runtime import import_events
from paddle_compile_hooks.runtime.import_events import Import, is_a_library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHORTEST = 2_000_000  # nanoseconds
MAX_IMPORTS, MAX_COMPILED = 1000, 20_000  # a job may import without end, and never import Paddle

# For the session to take: the fields of `records.Import`, and a file with a start and an end.
imports: list[Any] = []
compiled: list[tuple[str, int, int]] = []

_Loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
_MACHINERY = "importlib", "frozen_importlib"
_thread: int | None = None
_counts = {"imports": 0, "compiled": 0}


def start() -> None:
    """Times the imports of this thread."""
    global _thread
    if _thread is None and import_events.IS_VERIFIED:
        _thread = get_ident()
        _counts.update(imports=0, compiled=0)
        import_events.listen((_begins, _ends))
        if "source_to_code" not in vars(_Loader):
            _Loader.source_to_code = _source_to_code


def stop() -> None:
    global _thread
    _thread = None
    import_events.stop_listening((_begins, _ends))
    if vars(_Loader).get("source_to_code") is _source_to_code:
        del _Loader.source_to_code


def _begins(module: Import) -> None:
    module.package = module.name.partition(".")[0]
    if get_ident() == _thread and module.package != getattr(module.outer, "package", None):
        module.began = clock(), *_scheduled()


def _ends(module: Import) -> None:
    if hasattr(module, "compiling") and _counts["compiled"] < MAX_COMPILED:
        _note_compiling(module.spec, *module.compiling)
    if not hasattr(module, "began") or _counts["imports"] >= MAX_IMPORTS:
        return
    (start, awake, wakings), end = module.began, clock()
    spec = getattr(sys.modules.get(module.package), "__spec__", None)
    if end - start >= SHORTEST and is_a_library(spec):
        _counts["imports"] += 1
        awake_now, wakings_now = _scheduled()
        asleep = max(end - start - (awake_now - awake), 0) if awake_now else 0
        imports.append((module.package, start, end, _asking_line(), asleep, wakings_now - wakings))


def _scheduled() -> tuple[int, int]:
    """How long this thread has run or been ready to, and in how many pieces. Zero if unknown."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as file:
            running, ready, pieces = map(int, file.read(100).split())
    except (OSError, ValueError):
        return 0, 0
    return running + ready, pieces


def _asking_line() -> tuple[str, int, str]:
    frame = sys._getframe(3)
    while frame.f_back and frame.f_globals.get("__name__", "").lstrip("_").startswith(_MACHINERY):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno or 0, frame.f_code.co_name


def _source_to_code(loader: Any, *args: Any, **kwargs: Any) -> Any:
    module, start = import_events.innermost(), clock()
    try:
        code = super(_Loader, loader).source_to_code(*args, **kwargs)
    except BaseException:
        from paddle_compile_hooks.runtime.wrappers import leave_traceback

        leave_traceback()
        raise
    if module is not None and get_ident() == _thread:
        module.compiling = start, clock()
    return code


def _note_compiling(spec: Any, start: int, end: int) -> None:
    """Only where Python has not saved the result, so that the next launch will pay again."""
    if not (is_a_library(spec) and spec.cached):
        return
    began = time.time() - (clock() - start) / 1e9
    if not (os.path.exists(spec.cached) and os.path.getmtime(spec.cached) > began - 2):
        _counts["compiled"] += 1
        compiled.append((spec.origin, start, end))
