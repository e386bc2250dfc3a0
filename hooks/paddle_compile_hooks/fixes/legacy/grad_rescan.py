"""`append_backward` ends by searching the block backwards, once for each parameter's gradient.

The search is written into that long function, so the fix gives its module another `reversed`. That
learns from a decoy op which name is wanted, and then offers the last op that writes it.
"""

from __future__ import annotations

from typing import Any, Iterator

from paddle_compile_hooks import capabilities
from paddle_compile_hooks.fixes.legacy.narrowing import Memo, by_output, caller
from paddle_compile_hooks.fixes.replacing import replace
from paddle_compile_hooks.patching import Patches


class _Question:
    """Stands for an op's outputs: holds no name, and notes which one it was asked for."""

    name = ""

    def __contains__(self, name: str) -> bool:
        self.name = name
        return False


def apply(patches: Patches) -> None:
    memo = Memo()
    operator = capabilities.module("paddle.base.framework").Operator
    decoy_class: Any = type("Decoy", (operator,), {"output_arg_names": None})

    def last_writer(ops: list[Any]) -> Iterator[Any]:
        decoy = object.__new__(decoy_class)
        decoy.output_arg_names = question = _Question()
        yield decoy
        yield from memo.of(ops, by_output).get(question.name, [])[-1:]

    def backwards(items: Any) -> Any:
        if memo.is_open and caller() == "append_backward":
            return last_writer(items)
        return reversed(items)

    replace(patches, "paddle.base.backward:append_backward", memo.during)
    patches.set(capabilities.module("paddle.base.backward"), "reversed", backwards)


RELIES_ON = (
    "paddle.base.backward:append_backward",
    "paddle.base.framework:Operator.output_arg_names",
)
