"""For each op, the backward pass decodes whole sets of names, which on Python 3 are text."""

from __future__ import annotations

import sys
from typing import Any

from paddle_compile_hooks.fixes.fix import Fix
from paddle_compile_hooks.fixes.legacy.narrowing import Overlay
from paddle_compile_hooks.patching import Patches


def _apply(patches: Patches) -> None:
    backward = sys.modules["paddle.fluid.backward"]
    compat = backward.cpt

    def to_text(value: Any) -> Any:
        # The backward pass only reads the result, so it need not be a copy.
        return value if isinstance(value, set) else compat.to_text(value)

    patches.set(backward, "cpt", Overlay(compat, to_text=to_text))


FIX = Fix(
    name="name-set-copy",
    cures=(
        ("paddle/fluid/backward.py", "_some_in_set_"),
        ("paddle/fluid/backward.py", "_find_op_path_"),
        ("paddle/fluid/backward.py", "_append_backward_ops_"),
        ("paddle/fluid/backward.py", "_append_backward_ops_with_checkpoints_"),
        ("paddle/compat.py", "to_text"),
    ),
    verified={
        "1.7.1": {
            "paddle.compat:to_text": "4f4604de7bc2",
            "paddle.compat:_to_text": "cdd5d882148d",
            "paddle.fluid.backward:_append_backward_ops_": "945c6f0bec81",
            "paddle.fluid.backward:_append_backward_ops_with_checkpoints_": "402d88a0f079",
            "paddle.fluid.backward:_append_grad_suffix_": "aec7d8bc56a8",
            "paddle.fluid.backward:_find_op_path_": "c4552cfbf780",
            "paddle.fluid.backward:_get_output_names": "8ea8248e2e58",
            "paddle.fluid.backward:_some_in_set_": "4a0568bd9e87",
            "paddle.fluid.backward:_strip_grad_suffix_": "fcebdfee6115",
            "paddle.fluid.backward:append_backward": "52aedbdb3164",
        },
    },
    apply=_apply,
)
