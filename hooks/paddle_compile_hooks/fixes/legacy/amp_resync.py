"""Mixed precision syncs the whole block with C++ before each cast that it inserts."""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.fixes.fix import Fix, replace
from paddle_compile_hooks.fixes.legacy.narrowing import sync_once
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function


def _rewrite(original: Function, main_prog: Any, amp_lists: Any) -> Any:
    return sync_once(original, main_prog, main_prog, amp_lists)


def _apply(patches: Patches) -> None:
    replace(patches, "paddle.fluid.contrib.mixed_precision.fp16_utils:rewrite_program", _rewrite)


FIX = Fix(
    name="amp-resync",
    cures=(
        ("paddle/fluid/contrib/mixed_precision/fp16_utils.py", "_insert_cast_op"),
        ("paddle/fluid/contrib/mixed_precision/fp16_utils.py", "rewrite_program"),
    ),
    verified={
        "1.7.1": {
            "paddle.fluid.contrib.mixed_precision.fp16_utils:_insert_cast_op": "0ffe902c6806",
            "paddle.fluid.contrib.mixed_precision.fp16_utils:_rename_arg": "22bc69c8fb11",
            "paddle.fluid.contrib.mixed_precision.fp16_utils:rewrite_program": "857884bc25c8",
            "paddle.fluid.framework:Block._insert_op": "029dab3f7e6c",
            "paddle.fluid.framework:Block._sync_with_cpp": "7fd158cbf1f5",
            "paddle.fluid.framework:Operator.__init__": "e16a7ba35775",
            "paddle.fluid.framework:Block.create_var": "cc00eae2202d",
            "paddle.fluid.framework:Variable.__init__": "fa23a97955a2",
        },
    },
    apply=_apply,
)
