"""To make one op's gradient, Paddle copies to C++ the name of every variable that needs none.

A gradient maker looks up only the op's own operands, so it is given only those.
"""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.fixes.fix import Fix, replace
from paddle_compile_hooks.fixes.legacy.narrowing import caller, package
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function

_CALLERS = ("_append_backward_ops_", "_append_backward_ops_with_checkpoints_")


def _make_gradient(original: Function, *args: Any) -> Any:
    if caller() not in _CALLERS:
        return original(*args)
    desc, no_grad, sub_blocks = args
    gradients = {f"{name}@GRAD" for name in desc.input_arg_names() + desc.output_arg_names()}
    return original(desc, gradients & no_grad, sub_blocks)


def _apply(patches: Patches) -> None:
    replace(patches, f"{package()}.core:get_grad_op_desc", _make_gradient)


FIX = Fix(
    name="no-grad-copy",
    cures=(
        ("paddle/fluid/backward.py", "_append_backward_ops_"),
        ("paddle/fluid/backward.py", "_append_backward_ops_with_checkpoints_"),
        ("paddle/base/backward.py", "_append_backward_ops_"),
        ("paddle/base/backward.py", "_append_backward_ops_with_checkpoints_"),
    ),
    verified={
        "1.7.1": {
            "paddle.fluid.backward:_append_backward_ops_": "945c6f0bec81",
            "paddle.fluid.backward:_append_backward_ops_with_checkpoints_": "402d88a0f079",
            "paddle.fluid.core:get_grad_op_desc": "a69a6ecf900e",
        },
        "2.6.2": {
            "paddle.base.backward:_append_backward_ops_": "2b8f78911ddb",
            "paddle.base.backward:_append_backward_ops_with_checkpoints_": "d301101deb16",
            "paddle.base.core:get_grad_op_desc": "a69a6ecf900e",
        },
    },
    apply=_apply,
)
