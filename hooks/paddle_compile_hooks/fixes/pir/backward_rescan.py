"""For each gradient op, Paddle lists the whole block three times to find the ops just added."""

from __future__ import annotations

from paddle_compile_hooks.fixes.fix import Fix
from paddle_compile_hooks.fixes.pir.rewriting import rewrite
from paddle_compile_hooks.fixes.pir.walking import OpsFromEnd, require_known_core
from paddle_compile_hooks.patching import Patches

_APPEND = "paddle.autograd.ir_backward:append_backward_ops"


def _apply(patches: Patches) -> None:
    require_known_core()
    rewrite(patches, _APPEND, {"bwd_block.ops": "{from_end}(bwd_block)"}, from_end=OpsFromEnd)


FIX = Fix(
    name="backward-rescan",
    cures=(("paddle/autograd/ir_backward.py", "append_backward_ops"),),
    verified={
        "3.3.1": {
            _APPEND: "9eb76756024c",
            "paddle.autograd.ir_backward:update_bwdop_structure_": "2a7db1a4f65e",
        },
    },
    apply=_apply,
)
