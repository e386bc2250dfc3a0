"""A Layer's call reads the ops that it added from the block's end."""

from paddle_compile_hooks.accelerate.fixes.pir.walking import OpsFromEnd
from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_NAME_STRUCT = "paddle.base.framework:name_struct"
_BLOCK = "paddle.static.default_main_program().global_block()"


def apply(patches: Patches) -> None:
    edits = {_BLOCK + ".ops": "{from_end}(" + _BLOCK + ")"}
    rewrite(patches, _NAME_STRUCT, edits, from_end=OpsFromEnd)


RELIES_ON = (_NAME_STRUCT,)
