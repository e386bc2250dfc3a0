"""Has Paddle's C++ stages, and each op's shape inference, timed by timing.cpp."""

from __future__ import annotations

import ctypes
import functools
import os
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Callable

from paddle_compile_hooks import capabilities, records
from paddle_compile_hooks.cpp import library, slots, stages
from paddle_compile_hooks.hooking import Hooks
from paddle_compile_hooks.ops.pir_ids import last_op_id
from paddle_compile_hooks.recorder import Recorder

FIRST_SPAN = 10**12  # far from the numbers that Python gives its spans

_kept: list[object] = []  # C++ holds pointers into these, maybe on a thread that outlives us


class _Output(ctypes.Structure):
    _fields_ = (("path", c_char_p), ("owner", c_int), ("first_span", c_int64), ("limit", c_int64))


class _Stage(ctypes.Structure):
    _fields_ = (
        ("original", c_void_p),
        *((text, c_char_p) for text in ("name", "role", "phase")),
        ("name_at", c_size_t),
    )


class Timing:
    """Raises `Unavailable` where there is no layer for this Paddle."""

    def __init__(self, hooks: Hooks, recorder: Recorder) -> None:
        self._hooks = hooks
        self._recorder = recorder
        self._library = _library()
        self.inference_of: Callable[[int], int] = self._library.timing_inference_of
        missing = self._wrap_stages()
        if capabilities.imported().has_pir and not self._wrap_inferences():
            missing.append("the shape inference of some ops")
        if missing:
            hooks.note(f"in this Paddle's C++, these cannot be timed: {', '.join(missing)}")

    def write_to(self, folder: str) -> None:
        path = os.fsencode(os.path.join(folder, records.CPP_FILE))
        open(path, "ab").close()  # tells the reader that the layer was on, even if it sees nothing
        output = _Output(path, os.getpid(), FIRST_SPAN, records.MAX_SPANS)
        _kept.append(output)
        self._library.timing_write_to(ctypes.byref(output))

    def close(self) -> int:
        """Returns how many stages there were past the limit."""
        excess: int = self._library.timing_spans() - records.MAX_SPANS
        self._library.timing_write_to(None)
        return max(excess, 0)

    def _wrap_stages(self) -> list[str]:
        paddle, index, missing = capabilities.imported(), 0, []
        rows = [stage for stage in stages.STAGES if paddle.is_among(stage.since, stage.before)]
        for stage, overloads in zip(rows, slots.overloads_of([row.function for row in rows])):
            if not overloads:
                missing.append(stage.function)
            for slot in map(slots.slot, overloads):
                texts = (
                    stage.name.encode(),
                    stage.role and stage.role.encode(),
                    stage.phase.encode(),
                )
                entry = _Stage(slot.value, *texts, stage.name_at)
                _kept.append(entry)
                if not self._redirect(
                    slot, self._library.timing_wrap_stage(index, ctypes.byref(entry))
                ):
                    missing.append(stage.function)
                index += 1
        return missing

    def _wrap_inferences(self) -> bool:
        try:
            counter = ctypes.byref(last_op_id())
        except ValueError:
            return False
        found = [slots.slot(name) for name in slots.names() if stages.INFER_META in name]
        return bool(found) and all(
            self._redirect(slot, self._library.timing_wrap_inference(index, slot, counter))
            for index, slot in enumerate(found)
        )

    def _redirect(self, slot: c_void_p, wrapper: int | None) -> bool:
        if wrapper is not None:
            self._hooks.patches.set(slot, "value", wrapper)
        return wrapper is not None


@functools.lru_cache(maxsize=None)
def _library() -> ctypes.CDLL:
    layer = library.load()
    layer.timing_wrap_stage.restype = layer.timing_wrap_inference.restype = c_void_p
    layer.timing_inference_of.restype = layer.timing_spans.restype = c_int64
    layer.timing_wrap_stage.argtypes = (c_size_t, c_void_p)
    layer.timing_wrap_inference.argtypes = (c_size_t, c_void_p, c_void_p)
    layer.timing_inference_of.argtypes = (c_uint64,)
    return layer
