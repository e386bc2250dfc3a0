"""Mixed precision syncs with C++ once, not for each cast."""

from paddle_compile_hooks.accelerate.fixes.legacy.syncing import sync_once
from paddle_compile_hooks.runtime.patches import Patches

_MODULE = "paddle.base.contrib.mixed_precision.fp16_utils"


def apply(patches: Patches) -> None:
    sync_once(patches, f"{_MODULE}:rewrite_program", lambda main_prog, amp_lists: main_prog)


RELIES_ON = (
    f"{_MODULE}:_insert_cast_op",
    f"{_MODULE}:_rename_arg",
    f"{_MODULE}:rewrite_program",
    "paddle.base.framework:Block._insert_op",
    "paddle.base.framework:Block._sync_with_cpp",
    "paddle.base.framework:Block.create_var",
    "paddle.base.framework:Operator.__init__",
    "paddle.base.framework:Variable.__init__",
)
