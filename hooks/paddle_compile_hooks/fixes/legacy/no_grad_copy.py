"""To make one op's gradient, Paddle copies to C++ the name of every variable that needs none.

A gradient maker looks up only the op's own operands, so it is given only those.
"""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.fixes.legacy.narrowing import caller
from paddle_compile_hooks.fixes.replacing import replace
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function

_CALLERS = ("_append_backward_ops_", "_append_backward_ops_with_checkpoints_")


def _make_gradient(original: Function, *args: Any) -> Any:
    if caller() not in _CALLERS:
        return original(*args)
    desc, no_grad, sub_blocks = args
    gradients = {f"{name}@GRAD" for name in desc.input_arg_names() + desc.output_arg_names()}
    return original(desc, gradients & no_grad, sub_blocks)


def apply(patches: Patches) -> None:
    replace(patches, "paddle.base.core:get_grad_op_desc", _make_gradient)


RELIES_ON = (
    "paddle.base.backward:_append_backward_ops_",
    "paddle.base.backward:_append_backward_ops_with_checkpoints_",
)
NEEDS_VERIFIED_COMMIT = True
