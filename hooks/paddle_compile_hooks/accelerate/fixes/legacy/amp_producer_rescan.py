"""Mixed precision searches only a variable's writers for its producer."""

import re

from paddle_compile_hooks.accelerate.fixes.legacy.writers import Writers
from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_MODULE = "paddle.base.contrib.mixed_precision.fp16_utils"
_PASSES = (f"{_MODULE}:rewrite_program", f"{_MODULE}:update_role_var_grad")
_SEARCH = re.compile(r"(?<=find_true_prev_op\()([\w.]+)(?=, op,\s+(\w+)\))")


def apply(patches: Patches) -> None:
    edits = {"block = ": "writers = {index}(); block = ", _SEARCH: r"writers.of(\2, \1, op)"}
    for target in _PASSES:
        rewrite(patches, target, edits, index=Writers)


RELIES_ON = (
    *_PASSES,
    f"{_MODULE}:find_true_prev_op",
    "paddle.base.framework:Operator.output",
    "paddle.base.framework:Operator.output_arg_names",
    "paddle.base.framework:Operator.output_names",
)
