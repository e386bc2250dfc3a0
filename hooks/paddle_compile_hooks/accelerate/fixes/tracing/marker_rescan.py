"""to_static appends marker ops for each parameter and gradient, and walks the block for each one.

C++ takes the place as an index, and steps that many ops from the start. Python gets that index by
listing the ops. The fix has the markers inserted at the start, and moves them to the end.
"""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.shared import capabilities

_MODULE = "paddle.jit.dy2static.pir_partial_program"
_ATTACH = f"{_MODULE}:ValuePreservePass.attach_preserved_name"
_BACKWARD = f"{_MODULE}:PartialProgramLayer._append_backward"
_BACKWARD_OF_3_0 = f"{_BACKWARD}_desc"


def _move_first_op_to_end(program: Any) -> None:
    block = program.global_block()
    block.move_op_to_block_end(block.front())


def _append_markers(program: Any, values: list[Any], end: int, prefix: str) -> None:
    """Paddle's own function still chooses the names, and leaves out a value that comes twice."""
    insert_markers = capabilities.module("paddle.base.libpaddle").pir.append_shadow_outputs
    for _ in range(insert_markers(program, values, 0, prefix)):
        _move_first_op_to_end(program)


def apply(patches: Patches) -> None:
    edits = {"len(program.global_block().ops)": "0", "return name": "{move}(program); return name"}
    rewrite(patches, _ATTACH, edits, move=_move_first_op_to_end)

    layer = capabilities.module(_MODULE).PartialProgramLayer
    backward = _BACKWARD if hasattr(layer, "_append_backward") else _BACKWARD_OF_3_0
    # The indent picks the call for the gradients of the parameters. The other has few values.
    edits = {"\n        paddle.base.libpaddle.pir.append_shadow_outputs": "\n        {append}"}
    rewrite(patches, backward, edits, append=_append_markers)


RELIES_ON = (_ATTACH, _BACKWARD, _BACKWARD_OF_3_0)
NEEDS_VERIFIED_COMMIT = True
