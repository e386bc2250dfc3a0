"""Mixed precision searches the block for the op that wrote a variable, once for each such input."""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.fixes.legacy.narrowing import Memo, by_output, caller
from paddle_compile_hooks.fixes.replacing import replace
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function

_MODULE = "paddle.base.contrib.mixed_precision.fp16_utils"
# No op moves or changes its outputs between the searches of one pass.
_PASSES = ("rewrite_program", "update_role_var_grad")


class _Writers:
    def __init__(self, ops: list[Any]) -> None:
        self._by_name = by_output(ops)
        self._places = {op: place for place, op in enumerate(ops)}

    def before(self, op: Any, name: str) -> list[Any]:
        end = self._places.get(op, len(self._places))
        return [writer for writer in self._by_name.get(name, ()) if self._places[writer] < end]


def apply(patches: Patches) -> None:
    memo = Memo()

    def find(original: Function, ops: Any, cur_op: Any, var_name: str) -> Any:
        if memo.is_open and caller() in _PASSES:
            ops = memo.of(ops, _Writers).before(cur_op, var_name)
        return original(ops, cur_op, var_name)

    replace(patches, f"{_MODULE}:find_true_prev_op", find)
    for name in _PASSES:
        replace(patches, f"{_MODULE}:{name}", memo.during)


RELIES_ON = (
    f"{_MODULE}:find_true_prev_op",
    f"{_MODULE}:rewrite_program",
    f"{_MODULE}:update_role_var_grad",
    "paddle.base.framework:Operator.output",
    "paddle.base.framework:Operator.output_arg_names",
    "paddle.base.framework:Operator.output_names",
)
