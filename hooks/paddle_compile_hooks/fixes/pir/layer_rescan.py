"""For each call of a Layer, Paddle lists the whole block twice to label the ops just added."""

from __future__ import annotations

from paddle_compile_hooks.fixes.fix import Fix
from paddle_compile_hooks.fixes.pir.rewriting import rewrite
from paddle_compile_hooks.fixes.pir.walking import OpsFromEnd, require_known_core
from paddle_compile_hooks.patching import Patches

_NAME_STRUCT = "paddle.base.framework:name_struct"
_BLOCK = "paddle.static.default_main_program().global_block()"


def _apply(patches: Patches) -> None:
    require_known_core()
    edits = {_BLOCK + ".ops": "{from_end}(" + _BLOCK + ")"}
    rewrite(patches, _NAME_STRUCT, edits, from_end=OpsFromEnd)


FIX = Fix(
    name="layer-rescan",
    cures=(("paddle/base/framework.py", "name_struct"),),
    verified={"3.3.1": {_NAME_STRUCT: "e739cca8bcf0"}},
    apply=_apply,
)
