"""`append_backward` ends by searching the block backwards, once for each parameter's gradient.

The search is written into that long function, so the fix gives its module another `reversed`. That
learns from a decoy op which name is wanted, and then offers the last op that writes it.
"""

from __future__ import annotations

import sys
from typing import Any, Iterator

from paddle_compile_hooks.fixes.fix import Fix, replace
from paddle_compile_hooks.fixes.legacy.narrowing import Memo, by_output, caller, package
from paddle_compile_hooks.patching import Patches


class _Question:
    """Stands for an op's outputs: holds no name, and notes which one it was asked for."""

    name = ""

    def __contains__(self, name: str) -> bool:
        self.name = name
        return False


def _apply(patches: Patches) -> None:
    memo = Memo()
    operator = sys.modules[f"{package()}.framework"].Operator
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

    replace(patches, f"{package()}.backward:append_backward", memo.during)
    patches.set(sys.modules[f"{package()}.backward"], "reversed", backwards)


FIX = Fix(
    name="grad-rescan",
    cures=(
        ("paddle/fluid/backward.py", "append_backward"),
        ("paddle/base/backward.py", "append_backward"),
    ),
    verified={
        "1.7.1": {
            "paddle.fluid.backward:append_backward": "52aedbdb3164",
            "paddle.fluid.framework:Operator.output_arg_names": "c369ad4d4b5a",
        },
        "2.6.2": {
            "paddle.base.backward:append_backward": "13d2dfab05c1",
            "paddle.base.framework:Operator.output_arg_names": "c369ad4d4b5a",
        },
    },
    apply=_apply,
)
