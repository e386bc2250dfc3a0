"""Before each call that it inlines, SOT copies its guards, and hashes each anew in Python.

A copy of a dict keeps the hashes, and a variable's never changes.
"""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_EXECUTOR = "paddle.jit.sot.opcode_translator.executor"
_SAVE = f"{_EXECUTOR}.function_graph:FunctionGraph.save_memo"


def _copy(ordered_set: Any) -> Any:
    copy = type(ordered_set)()
    copy._data = ordered_set._data.copy()
    return copy


def apply(patches: Patches) -> None:
    rewrite(patches, _SAVE, {"OrderedSet(self._global": "{copy}(self._global"}, copy=_copy)


RELIES_ON = (
    _SAVE,
    "paddle.jit.utils:OrderedSet.__init__",
    f"{_EXECUTOR}.variables.base:VariableBase.__hash__",
)
