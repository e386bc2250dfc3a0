"""A gradient maker looks up only the op's own operands, so it is given only those."""

from __future__ import annotations

import re
from typing import Any

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

# Up to 2.4 the set is also decoded on its way.
_ARGUMENTS = re.compile(r"(op[._]desc), (cpt\.to_text\()?(no_grad_dict\[block\.idx\])(?(2)\))")


def _of_operands(desc: Any, no_grad: set[str]) -> set[str]:
    return no_grad & {f"{name}@GRAD" for name in desc.input_arg_names() + desc.output_arg_names()}


def apply(patches: Patches) -> None:
    for target in RELIES_ON:
        rewrite(patches, target, {_ARGUMENTS: r"\1, {own}(\1, \3)"}, own=_of_operands)


RELIES_ON = (
    "paddle.base.backward:_append_backward_ops_",
    "paddle.base.backward:_append_backward_ops_with_checkpoints_",
)
NEEDS_VERIFIED_COMMIT = True
