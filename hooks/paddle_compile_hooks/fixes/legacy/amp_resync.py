"""Mixed precision syncs the whole block with C++ before each cast that it inserts."""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.fixes.legacy.narrowing import sync_once
from paddle_compile_hooks.fixes.replacing import replace
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function


def _rewrite(original: Function, main_prog: Any, amp_lists: Any) -> Any:
    return sync_once(original, main_prog, main_prog, amp_lists)


def apply(patches: Patches) -> None:
    replace(patches, "paddle.base.contrib.mixed_precision.fp16_utils:rewrite_program", _rewrite)


RELIES_ON = (
    "paddle.base.contrib.mixed_precision.fp16_utils:_insert_cast_op",
    "paddle.base.contrib.mixed_precision.fp16_utils:_rename_arg",
    "paddle.base.contrib.mixed_precision.fp16_utils:rewrite_program",
    "paddle.base.framework:Block._insert_op",
    "paddle.base.framework:Block._sync_with_cpp",
    "paddle.base.framework:Operator.__init__",
    "paddle.base.framework:Block.create_var",
    "paddle.base.framework:Variable.__init__",
)
