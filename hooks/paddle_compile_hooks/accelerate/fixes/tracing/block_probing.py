"""to_static lists a program's values several times, and each time asks every op for its blocks.

That makes a C++ iterator, which ends by throwing an exception. Blocks lie in regions, and only
control flow has any, so the fix asks no other op.
"""

from __future__ import annotations

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_LIST = "paddle.jit.dy2static.pir_partial_program:RunnableProgram._get_program_all_values"


def apply(patches: Patches) -> None:
    rewrite(patches, _LIST, {"op.blocks()": "(op.blocks() if op.num_regions() else ())"})


RELIES_ON = (_LIST,)
