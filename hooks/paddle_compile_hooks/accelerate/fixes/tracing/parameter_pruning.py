"""For each parameter, `to_static` searches the ops for one that uses it."""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.accelerate.fixes.tracing.homes import at_home, in_each_home
from paddle_compile_hooks.runtime.patches import Patches

_PRUNE = "partial_program:PartialProgramLayer._prune_unused_params"


def _a_user_of_each_name(program: Any) -> dict[str, tuple[Any]]:
    return {
        name: (op,)
        for block in program.blocks
        for op in block.ops
        for name in (*op.input_arg_names, *op.output_arg_names)
    }


def apply(patches: Patches) -> None:
    edits = {
        "required_params = []": "required_params = []; users = {index}(program)",
        "for op in block.ops:": "for op in users.get(param.name, ()):",
    }
    rewrite(patches, at_home(_PRUNE), edits, index=_a_user_of_each_name)


RELIES_ON = in_each_home(_PRUNE)
