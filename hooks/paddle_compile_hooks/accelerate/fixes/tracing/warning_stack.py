"""An operator such as `+` reads the source of the whole stack, to name its caller in a warning.

That happens whenever the right operand has an unknown batch size, also if the warning is ignored.
The operators are closures, so the fix gives their module an `inspect` that stops at the caller.
"""

from __future__ import annotations

import inspect
import sys
from typing import Any

from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.shared import capabilities

_MODULE = "paddle.base.layers.math_op_patch"


class _ShallowInspect:
    def __getattr__(self, name: str) -> Any:
        return getattr(inspect, name)

    @staticmethod
    def stack() -> list[tuple[Any, ...] | None]:
        """Paddle reads only the file and the line of the second entry."""
        caller = sys._getframe(2)
        return [None, (caller, *inspect.getframeinfo(caller, context=0))]


def apply(patches: Patches) -> None:
    patches.set(capabilities.module(_MODULE), "inspect", _ShallowInspect())


RELIES_ON = (f"{_MODULE}:monkey_patch_variable",)
