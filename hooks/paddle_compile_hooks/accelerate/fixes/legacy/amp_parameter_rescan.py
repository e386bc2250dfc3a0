"""Mixed precision is shown only the parameters that an op reads."""

from __future__ import annotations

from typing import Any, Callable

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_MODULE = "paddle.static.amp.fp16_utils"


def _parameters_read_by(block: Any) -> Callable[[Any], list[Any]]:
    named = {parameter.name: parameter for parameter in block.all_parameters()}
    return lambda op: [named[name] for name in op.input_arg_names if name in named]


def apply(patches: Patches) -> None:
    edits = {
        "global_block.all_parameters()": "read_by(op)",
        "keep_fp32_ops = set()": "keep_fp32_ops = set(); read_by = {index}(global_block)",
    }
    rewrite(patches, f"{_MODULE}:cast_model_to_fp16", edits, index=_parameters_read_by)


RELIES_ON = (
    f"{_MODULE}:cast_model_to_fp16",
    f"{_MODULE}:op_need_keep_fp32",
    f"{_MODULE}:process_op_input_and_outputs",
    f"{_MODULE}:set_param_dtype",
    f"{_MODULE}:set_var_dst_dtype",
    "paddle.base.framework:Block.all_parameters",
    "paddle.base.framework:Block.iter_parameters",
)
