"""`GradAllReduce` syncs the whole block with C++ before each op that it inserts."""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.fixes.fix import Fix, replace
from paddle_compile_hooks.fixes.legacy.narrowing import package, sync_once
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function

_PASS = "transpiler.collective:GradAllReduce._insert_allreduce_ops"


def _insert(original: Function, transpiler: Any) -> Any:
    return sync_once(original, transpiler.main_program, transpiler)


def _apply(patches: Patches) -> None:
    home = "paddle.fluid" if package() == "paddle.fluid" else "paddle.distributed"
    replace(patches, f"{home}.{_PASS}", _insert)


FIX = Fix(
    name="allreduce-resync",
    cures=(
        ("paddle/fluid/transpiler/collective.py", "_insert_allreduce_ops"),
        ("paddle/distributed/transpiler/collective.py", "_insert_allreduce_ops"),
    ),
    verified={
        "1.7.1": {
            f"paddle.fluid.{_PASS}": "ddb25552b92d",
            "paddle.fluid.framework:Block._insert_op": "029dab3f7e6c",
            "paddle.fluid.framework:Block._sync_with_cpp": "7fd158cbf1f5",
            "paddle.fluid.framework:Operator.__init__": "e16a7ba35775",
        },
        "2.6.2": {
            f"paddle.distributed.{_PASS}": "f419bd337d7a",
            "paddle.base.framework:Block._insert_op": "36c723e1f51f",
            "paddle.base.framework:Block._sync_with_cpp": "5776f036bffd",
            "paddle.base.framework:Operator.__init__": "c2b121afab33",
            "paddle.base.framework:Block._insert_op_without_sync": "eaa43b22b1c3",
        },
    },
    apply=_apply,
)
