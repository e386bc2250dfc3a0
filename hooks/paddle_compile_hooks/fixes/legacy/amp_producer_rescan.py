"""Mixed precision searches the block for the op that wrote a variable, once for each such input."""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.fixes.fix import Fix, replace
from paddle_compile_hooks.fixes.legacy.narrowing import Memo, by_output, caller
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function

_MODULE = "paddle.fluid.contrib.mixed_precision.fp16_utils"
# No op moves or changes its outputs between the searches of one pass.
_PASSES = ("rewrite_program", "update_role_var_grad")


class _Writers:
    def __init__(self, ops: list[Any]) -> None:
        self._by_name = by_output(ops)
        self._places = {op: place for place, op in enumerate(ops)}

    def before(self, op: Any, name: str) -> list[Any]:
        end = self._places.get(op, len(self._places))
        return [writer for writer in self._by_name.get(name, ()) if self._places[writer] < end]


def _apply(patches: Patches) -> None:
    memo = Memo()

    def find(original: Function, ops: Any, cur_op: Any, var_name: str) -> Any:
        if memo.is_open and caller() in _PASSES:
            ops = memo.of(ops, _Writers).before(cur_op, var_name)
        return original(ops, cur_op, var_name)

    replace(patches, f"{_MODULE}:find_true_prev_op", find)
    for name in _PASSES:
        replace(patches, f"{_MODULE}:{name}", memo.during)


FIX = Fix(
    name="amp-producer-rescan",
    cures=(
        ("paddle/fluid/contrib/mixed_precision/fp16_utils.py", "find_true_prev_op"),
        ("paddle/fluid/contrib/mixed_precision/fp16_utils.py", "update_role_var_grad"),
    ),
    verified={
        "1.7.1": {
            f"{_MODULE}:find_true_prev_op": "678e8be4a75a",
            f"{_MODULE}:rewrite_program": "857884bc25c8",
            f"{_MODULE}:update_role_var_grad": "926b0c26c343",
            "paddle.fluid.framework:Operator.output": "02434a72ac49",
            "paddle.fluid.framework:Operator.output_arg_names": "c369ad4d4b5a",
            "paddle.fluid.framework:Operator.output_names": "a5e8e962ef0d",
        },
    },
    apply=_apply,
)
