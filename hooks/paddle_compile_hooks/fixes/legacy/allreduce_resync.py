"""`GradAllReduce` syncs the whole block with C++ before each op that it inserts."""

from __future__ import annotations

import sys
from typing import Any

from paddle_compile_hooks.fixes.legacy.narrowing import sync_once
from paddle_compile_hooks.fixes.replacing import replace
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function

_PASS = "transpiler.collective:GradAllReduce._insert_allreduce_ops"


def _insert(original: Function, transpiler: Any) -> Any:
    return sync_once(original, transpiler.main_program, transpiler)


def apply(patches: Patches) -> None:
    home = "paddle.base" if "paddle.fluid.transpiler" in sys.modules else "paddle.distributed"
    replace(patches, f"{home}.{_PASS}", _insert)


RELIES_ON = (
    f"paddle.base.{_PASS}",
    "paddle.base.framework:Block._insert_op",
    "paddle.base.framework:Block._sync_with_cpp",
    "paddle.base.framework:Operator.__init__",
    f"paddle.distributed.{_PASS}",
    "paddle.base.framework:Block._insert_op_without_sync",
)
