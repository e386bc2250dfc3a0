"""Notes what a dynamic model is first called with, and its first results."""

from __future__ import annotations

import functools
import sys
from typing import Any, Iterable

from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, around
from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.hook_table import RESULTS

PART = "noting the first input"
MAX_INPUTS = 8

_CALL = "paddle.nn:Layer.__call__"


def install(hooks: Hooks, recorder: Recorder) -> None:
    _watch_first_call(hooks, recorder)
    recorder.on_restart.append(lambda: _watch_first_call(hooks, recorder))
    for target, kind in RESULTS.items():
        hooks.until(f"paddle.{target}", functools.partial(_note_result, recorder, kind))


def _note_result(recorder: Recorder, kind: str, start: int) -> bool:
    """Notes a call's result, and returns whether the hook can come off."""
    if any(span.is_of("optimizer") for span in recorder.thread.spans):  # it builds a graph
        return False
    if kind == records.STEP:
        recorder.steps.note()
    if recorder.is_starting:
        recorder.gave_result(kind, start)
    return kind != records.STEP or not recorder.steps.is_counting


def _watch_first_call(hooks: Hooks, recorder: Recorder) -> None:
    """Hooks `Layer.__call__` until its first call, or until tracing, which would trace it."""

    def note(args: Arguments, kwargs: Keywords) -> None:
        own.undo()
        if hooks.active and recorder.is_starting and recorder.in_dygraph():
            if sys.modules["paddle.io"].get_worker_info() is None:  # else it only prepares data
                recorder.first_use()
            note_shapes(recorder, [*args[1:], *kwargs.values()])

    own = hooks.patches.nested()
    recorder.on_building.append(own.undo)
    with hooks.installing(PART, expected=False):
        own.wrap(_CALL, lambda original: around(original, PART, note))


def note_shapes(recorder: Recorder, inputs: Iterable[Any]) -> None:
    """Notes the shapes of arrays and tensors. To ask another object would run the job's code."""
    tensors = (x for x in inputs if type(x).__module__.partition(".")[0] in ("numpy", "paddle"))
    shapes = (getattr(tensor, "shape", None) for tensor in tensors)
    known = [list(shape) for shape in shapes if isinstance(shape, (list, tuple))]
    if known and not recorder.has_inputs:
        recorder.has_inputs = True
        recorder.emit(records.Inputs(known[:MAX_INPUTS]))
