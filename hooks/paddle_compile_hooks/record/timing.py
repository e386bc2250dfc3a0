"""Has Paddle's C++ stages, and each op's shape inference, timed by timing.cpp."""

from __future__ import annotations

import ctypes
import itertools
import os
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Callable

from paddle_compile_hooks.record import stages
from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.cpp import library, slots
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.pir_ids import last_op_id
from paddle_compile_hooks.shared import capabilities, records

FIRST_SPAN = 10**12  # far from the numbers that Python gives its spans

# C++ holds pointers into these, maybe on a thread that outlives a recording.
_stages: dict[tuple[int, int | None], _Stage] = {}
_outputs: list[_Output] = []


class _Output(ctypes.Structure):
    _fields_ = (
        ("path", c_char_p),
        ("owner", c_int),
        *((number, c_int64) for number in ("first_span", "limit", "failed_at")),
        ("error", c_int),
    )


class _Stage(ctypes.Structure):
    _fields_ = (
        ("original", c_void_p),
        *((text, c_char_p) for text in ("name", "role", "phase")),
        ("name_at", c_size_t),
    )


class Timing:
    """The wrappers around Paddle's C++. Raises `Unavailable` where there can be none."""

    def __init__(self, hooks: Hooks, recorder: Recorder) -> None:
        self._hooks = hooks
        self._recorder = recorder
        self._library = layer = library.load()
        layer.timing_wrap_stage.restype = layer.timing_wrap_inference.restype = c_void_p
        layer.timing_inference_of.restype = layer.timing_spans.restype = c_int64
        layer.timing_wrap_stage.argtypes = (c_size_t, c_void_p)
        layer.timing_wrap_inference.argtypes = (c_size_t, c_void_p, c_void_p)
        layer.timing_inference_of.argtypes = (c_uint64,)
        self._output = _Output()
        recorder.journal.before_flush.append(self._report_failure)
        recorder.on_ending.append(self._count_excess)
        hooks.on_close.append(self.close)
        self.inference_of: Callable[[int], int] = layer.timing_inference_of
        missing = self._wrap_stages()
        if capabilities.imported().has_pir and not self._wrap_inferences():
            missing.append("the shape inference of some ops")
        if missing:
            hooks.note(f"in this Paddle's C++, these cannot be timed: {', '.join(missing)}")

    def write_to(self, folder: str) -> None:
        path = os.fsencode(os.path.join(folder, records.CPP_FILE))
        open(path, "ab").close()  # tells the reader that the layer was on, even if it sees nothing
        self._output = _Output(path, os.getpid(), FIRST_SPAN, records.MAX_SPANS)
        _outputs.append(self._output)
        self._library.timing_write_to(ctypes.byref(self._output))

    def close(self) -> None:
        self._library.timing_write_to(None)

    def _count_excess(self) -> None:
        self._recorder.totals["stages"] = max(self._library.timing_spans() - records.MAX_SPANS, 0)

    def _report_failure(self) -> None:
        """Says, once, that a write has failed."""
        output = self._output
        if output.failed_at and output.owner == os.getpid():
            self._recorder.emit(records.StagesLost(output.failed_at))
            output.failed_at = 0
            error = OSError(output.error, os.strerror(output.error))
            faults.report("writing the passes and stages in C++", error)

    def _wrap_stages(self) -> list[str]:
        """Returns the functions that could not be wrapped."""
        paddle, numbers, missing = capabilities.imported(), itertools.count(), []
        rows = [stage for stage in stages.STAGES if paddle.is_among(stage.since, stage.before)]
        for stage in rows:
            overloads = slots.overloads_of(stage.function)
            if not overloads:
                missing.append(stage.function)
            for name in overloads:
                signature = slots.parameters_of(name)
                is_known = signature in stage.signatures
                if not (is_known and self._wrap_stage(next(numbers), stage, slots.slot(name))):
                    missing.append(f"{stage.function}({signature})")
        return missing

    def _wrap_stage(self, index: int, stage: stages.Stage, slot: slots.Slot) -> bool:
        role = stage.role and stage.role.encode()
        entry = _Stage(slot.value, stage.name.encode(), role, stage.phase.encode(), stage.name_at)
        entry = _stages.setdefault((index, slot.value), entry)
        return self._redirect(slot, self._library.timing_wrap_stage(index, ctypes.byref(entry)))

    def _wrap_inferences(self) -> bool:
        """Returns whether all could be wrapped."""
        try:
            counter = ctypes.byref(last_op_id())
        except ValueError:
            return False
        names = slots.names_with(stages.INFER_META)
        # Names that end alike have the same parameters, so only one of each kind is read.
        endings = [name.partition(stages.INFER_META)[2] for name in names]
        signatures = {
            end: slots.parameters_of(name) for end, name in dict(zip(endings, names)).items()
        }
        is_known = (signatures[ending] == stages.INFER_META_SIGNATURE for ending in endings)
        known = map(slots.slot, itertools.compress(names, is_known))
        wrapped = sum(
            self._redirect(slot, self._library.timing_wrap_inference(index, slot.value, counter))
            for index, slot in enumerate(known)
        )
        return 0 < wrapped == len(names)

    def _redirect(self, slot: slots.Slot, wrapper: int | None) -> bool:
        if wrapper is not None:
            self._hooks.patches.set(slot, "value", wrapper)
        return wrapper is not None
