"""Notes the shapes of what a dynamic model is first called with."""

from __future__ import annotations

from typing import Any, Iterable

from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, around
from paddle_compile_hooks.shared import records

PART = "noting the first input"
MAX_INPUTS = 8

_CALL = "paddle.nn:Layer.__call__"


def install(hooks: Hooks, recorder: Recorder) -> None:
    """The hook comes off at its first call, or before anything is traced, which would trace it."""

    def note(args: Arguments, kwargs: Keywords) -> None:
        own.undo()
        if hooks.active and recorder.is_starting and recorder.in_dygraph():
            note_shapes(recorder, [*args[1:], *kwargs.values()])

    own = hooks.patches.nested()
    recorder.on_building.append(own.undo)
    with hooks.installing(PART, expected=False):
        own.wrap(_CALL, lambda original: around(original, PART, note))


def note_shapes(recorder: Recorder, inputs: Iterable[Any]) -> None:
    """Only of arrays and tensors. To ask any other object would run the job's own code."""
    tensors = (x for x in inputs if type(x).__module__.partition(".")[0] in ("numpy", "paddle"))
    shapes = (getattr(tensor, "shape", None) for tensor in tensors)
    known = [list(shape) for shape in shapes if isinstance(shape, (list, tuple))]
    if known and not recorder.has_inputs:
        recorder.has_inputs = True
        recorder.emit(records.Inputs(known[:MAX_INPUTS]))
