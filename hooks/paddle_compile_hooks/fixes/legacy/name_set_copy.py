"""For each op, the backward pass decodes whole sets of names, which on Python 3 are text."""

from __future__ import annotations

import sys
from typing import Any

from paddle_compile_hooks.fixes.legacy.narrowing import Overlay
from paddle_compile_hooks.patching import Patches


def apply(patches: Patches) -> None:
    backward = sys.modules["paddle.fluid.backward"]
    compat = backward.cpt

    def to_text(value: Any) -> Any:
        # The backward pass only reads the result, so it need not be a copy.
        return value if isinstance(value, set) else compat.to_text(value)

    patches.set(backward, "cpt", Overlay(compat, to_text=to_text))


RELIES_ON = (
    "paddle.compat:to_text",
    "paddle.compat:_to_text",
    "paddle.base.backward:_append_backward_ops_",
    "paddle.base.backward:_append_backward_ops_with_checkpoints_",
    "paddle.base.backward:_append_grad_suffix_",
    "paddle.base.backward:_find_op_path_",
    "paddle.base.backward:_get_output_names",
    "paddle.base.backward:_some_in_set_",
    "paddle.base.backward:_strip_grad_suffix_",
    "paddle.base.backward:append_backward",
)
