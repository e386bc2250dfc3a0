"""to_static appends a marker op for each parameter and gradient, and walks the block twice for it.

Python lists the ops to count them, then C++ steps that many ops from the start.
"""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.fixes.pir.rewriting import rewrite
from paddle_compile_hooks.patching import Patches

_ATTACH = "paddle.jit.dy2static.pir_partial_program:ValuePreservePass.attach_preserved_name"


def _move_first_op_to_end(program: Any) -> None:
    block = program.global_block()
    block.move_op_to_block_end(block.front())


def apply(patches: Patches) -> None:
    # Inserting at the start and moving to the end each take one step.
    edits = {"len(program.global_block().ops)": "0", "return name": "{move}(program); return name"}
    rewrite(patches, _ATTACH, edits, move=_move_first_op_to_end)


RELIES_ON = (_ATTACH,)
NEEDS_VERIFIED_COMMIT = True
