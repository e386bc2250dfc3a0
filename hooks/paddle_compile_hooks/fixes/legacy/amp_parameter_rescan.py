"""Mixed precision lists all parameters anew for each op, and then compares each with its inputs."""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.fixes.legacy.narrowing import Memo, caller
from paddle_compile_hooks.fixes.replacing import replace
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function


def _by_name(parameters: list[Any]) -> dict[str, Any]:
    return {parameter.name: parameter for parameter in parameters}


def apply(patches: Patches) -> None:
    memo = Memo()

    def all_parameters(original: Function, block: Any) -> Any:
        if memo.is_open and caller() == "cast_model_to_fp16":
            return memo.of(block, original)
        return original(block)

    def keeps_fp32(
        original: Function, op: Any, amp_lists: Any, use_fp16_guard: Any, params_list: Any
    ) -> Any:
        if memo.is_open:
            named = memo.of(params_list, _by_name)
            params_list = [named[name] for name in op.input_arg_names if name in named]
        return original(op, amp_lists, use_fp16_guard, params_list)

    replace(patches, "paddle.static.amp.fp16_utils:cast_model_to_fp16", memo.during)
    replace(patches, "paddle.static.amp.fp16_utils:op_need_keep_fp32", keeps_fp32)
    replace(patches, "paddle.base.framework:Block.all_parameters", all_parameters)


RELIES_ON = (
    "paddle.static.amp.fp16_utils:cast_model_to_fp16",
    "paddle.static.amp.fp16_utils:op_need_keep_fp32",
    "paddle.static.amp.fp16_utils:process_op_input_and_outputs",
    "paddle.static.amp.fp16_utils:set_var_dst_dtype",
    "paddle.base.framework:Block.all_parameters",
    "paddle.base.framework:Block.iter_parameters",
)
