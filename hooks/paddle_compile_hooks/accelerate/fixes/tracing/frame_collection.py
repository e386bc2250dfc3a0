"""SOT collects the garbage of the whole process after each frame that it translates.

It does so because the cycles of a translation hold the frame's tensors. The fix keeps those cycles
in the collector's young generations, and then collects only these.
"""

from __future__ import annotations

import gc
import threading
from typing import Any

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.accelerate.replacing import replace
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Function

_TRANSLATE = "paddle.jit.sot.opcode_translator.executor.executor_cache:start_translate"

# Python's own rule waits for the heap to grow, so alone it might never reach old garbage.
FRAMES_PER_FULL_COLLECTION = 100

_MIDDLE, _OLDEST = 1, 2
_NEVER = 2**30


class _Translations:
    """While any is under way, in any thread, no object reaches the oldest generation."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._open = self._finished = 0
        self._thresholds = gc.get_threshold()

    def run(self, translate: Function, *args: Any, **kwargs: Any) -> Any:
        self._begin()
        try:
            return translate(*args, **kwargs)
        finally:
            gc.collect(self._end())

    def _begin(self) -> None:
        with self._lock:
            if not self._open:
                self._thresholds = gc.get_threshold()
                gc.set_threshold(self._thresholds[0], _NEVER, _NEVER)
            self._open += 1

    def _end(self) -> int:
        """Returns the generation to collect."""
        with self._lock:
            self._open -= 1
            self._finished += 1
            if not self._open and gc.get_threshold()[1:] == (_NEVER, _NEVER):
                gc.set_threshold(gc.get_threshold()[0], *self._thresholds[1:])
            return _MIDDLE if self._finished % FRAMES_PER_FULL_COLLECTION else _OLDEST


def apply(patches: Patches) -> None:
    # Collecting once the function has returned also frees the cycles that its locals hold.
    rewrite(patches, _TRANSLATE, {"gc.collect()": "pass"})
    replace(patches, _TRANSLATE, _Translations().run)


RELIES_ON = (_TRANSLATE,)
