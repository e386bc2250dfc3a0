"""`GradAllReduce` syncs with C++ once, not for each op."""

from paddle_compile_hooks.accelerate.fixes.legacy.syncing import sync_once
from paddle_compile_hooks.accelerate.verification import digest
from paddle_compile_hooks.runtime.patches import Patches

_PASS = "transpiler.collective:GradAllReduce._insert_allreduce_ops"
_HOMES = (f"paddle.base.{_PASS}", f"paddle.distributed.{_PASS}")


def apply(patches: Patches) -> None:
    for target in filter(digest, _HOMES):
        sync_once(patches, target, lambda transpiler: transpiler.main_program)


RELIES_ON = (
    *_HOMES,
    "paddle.base.framework:Block._insert_op",
    "paddle.base.framework:Block._insert_op_without_sync",
    "paddle.base.framework:Block._sync_with_cpp",
    "paddle.base.framework:Operator.__init__",
)
