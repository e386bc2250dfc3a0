"""Backward reads the ops just added from the block's end."""

from paddle_compile_hooks.accelerate.fixes.pir.walking import OpsFromEnd
from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_APPEND = "paddle.autograd.ir_backward:append_backward_ops"


def apply(patches: Patches) -> None:
    rewrite(patches, _APPEND, {"bwd_block.ops": "{from_end}(bwd_block)"}, from_end=OpsFromEnd)


RELIES_ON = (_APPEND, "paddle.autograd.ir_backward:update_bwdop_structure_")
