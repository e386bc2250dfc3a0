"""SOT traces a program for each Layer call, reads its outputs' shapes, and throws it away.

Most of that time goes to the call stack of each op, which inside SOT is hundreds of frames deep.
"""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.accelerate.replacing import replace
from paddle_compile_hooks.runtime.op_stacks import innermost_frame_only
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Function

_INFER = "paddle.jit.sot.infer_meta:infer_meta_for_layer"


def _infer(original: Function, *args: Any, **kwargs: Any) -> Any:
    with innermost_frame_only():
        return original(*args, **kwargs)


def apply(patches: Patches) -> None:
    replace(patches, _INFER, _infer)


RELIES_ON = (_INFER,)
