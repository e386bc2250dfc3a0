"""Mixed precision searches the block for the op that wrote a variable, once for each such input."""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.fixes.fix import Fix, replace
from paddle_compile_hooks.fixes.legacy.narrowing import Memo, by_output, caller, package
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function

# Package → the module, its passes, and those callers in them that run while no op moves.
_PASSES = {
    "paddle.fluid": (
        "paddle.fluid.contrib.mixed_precision.fp16_utils",
        ("rewrite_program", "update_role_var_grad"),
        ("rewrite_program", "update_role_var_grad"),
    ),
    "paddle.base": (
        "paddle.static.amp.fp16_utils",
        ("cast_model_to_fp16",),
        ("get_amp_dst_dtype",),
    ),
}


class _Writers:
    def __init__(self, ops: list[Any]) -> None:
        self._by_name = by_output(ops)
        self._places = {op: place for place, op in enumerate(ops)}

    def before(self, op: Any, name: str) -> list[Any]:
        end = self._places.get(op, len(self._places))
        return [writer for writer in self._by_name.get(name, ()) if self._places[writer] < end]


def _apply(patches: Patches) -> None:
    memo = Memo()
    module, passes, callers = _PASSES[package()]

    def find(original: Function, ops: Any, cur_op: Any, var_name: str) -> Any:
        if memo.is_open and caller() in callers:
            ops = memo.of(ops, _Writers).before(cur_op, var_name)
        return original(ops, cur_op, var_name)

    replace(patches, f"{module}:find_true_prev_op", find)
    for name in passes:
        replace(patches, f"{module}:{name}", memo.during)


FIX = Fix(
    name="amp-producer-rescan",
    cures=(
        ("paddle/fluid/contrib/mixed_precision/fp16_utils.py", "find_true_prev_op"),
        ("paddle/fluid/contrib/mixed_precision/fp16_utils.py", "update_role_var_grad"),
        ("paddle/static/amp/fp16_utils.py", "find_true_prev_op"),
        ("paddle/static/amp/fp16_utils.py", "get_amp_dst_dtype"),
    ),
    verified={
        "1.7.1": {
            "paddle.fluid.contrib.mixed_precision.fp16_utils:find_true_prev_op": "678e8be4a75a",
            "paddle.fluid.contrib.mixed_precision.fp16_utils:rewrite_program": "857884bc25c8",
            "paddle.fluid.contrib.mixed_precision.fp16_utils:update_role_var_grad": "926b0c26c343",
            "paddle.fluid.framework:Operator.output": "02434a72ac49",
            "paddle.fluid.framework:Operator.output_arg_names": "c369ad4d4b5a",
            "paddle.fluid.framework:Operator.output_names": "a5e8e962ef0d",
        },
        "2.6.2": {
            "paddle.static.amp.fp16_utils:cast_model_to_fp16": "7726fac53014",
            "paddle.static.amp.fp16_utils:find_true_prev_op": "ecc5f5585c1a",
            "paddle.static.amp.fp16_utils:get_amp_dst_dtype": "17e729ac0c4e",
            "paddle.static.amp.fp16_utils:process_op_input_and_outputs": "20d71e00ce4b",
            "paddle.static.amp.fp16_utils:set_var_dst_dtype": "ba3b6f9de27e",
            "paddle.base.framework:Operator.output": "1a5c3c3f42ad",
            "paddle.base.framework:Operator.output_arg_names": "c369ad4d4b5a",
            "paddle.base.framework:Operator.output_names": "a5e8e962ef0d",
        },
    },
    apply=_apply,
)
