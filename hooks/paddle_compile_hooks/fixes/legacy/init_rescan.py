"""Each new parameter searches the whole startup program for an op that already initialises it.

The search is shown only the ops that write the parameter, from an index that grows with the block.
"""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks import capabilities
from paddle_compile_hooks.fixes.legacy.narrowing import by_output, watch
from paddle_compile_hooks.fixes.replacing import replace
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function


class _Writers:
    """The ops that write each variable, in the block that was last asked about."""

    def __init__(self) -> None:
        self.forget()

    def forget(self, _: Any = None) -> None:
        self._ops: list[Any] = []
        self._descs: set[Any] = set()
        self._by_name: dict[str, list[Any]] = {}

    def notice_edit(self, desc: Any) -> None:
        if desc in self._descs:
            self.forget()

    def of(self, name: str, ops: list[Any]) -> list[Any]:
        added = self._added(ops)
        self._ops = list(ops)
        self._descs.update(op.desc for op in added)
        for output, writers in by_output(added).items():
            self._by_name.setdefault(output, []).extend(writers)
        return list(self._by_name.get(name, ()))

    def _added(self, ops: list[Any]) -> list[Any]:
        """Initialisers append their ops, or on Paddle 1 prepend them. Else all ops are new."""
        known = len(self._ops)
        if ops[:known] == self._ops:
            return ops[known:]
        if ops[-known:] == self._ops:
            return ops[:-known]
        self.forget()
        return ops


def apply(patches: Patches) -> None:
    framework = capabilities.module("paddle.base.framework")
    index = _Writers()

    def create_parameter(original: Function, block: Any, *args: Any, **kwargs: Any) -> Any:
        name: Any = kwargs.get("name")
        initializer = kwargs.get("initializer")
        root = block.program.global_block()
        if framework.in_dygraph_mode() or not callable(initializer) or not _is_final(name, root):
            return original(block, *args, **kwargs)
        ops = root.ops
        writers = index.of(name, ops)
        if len(writers) > 1:  # Paddle's error lists them in the block's order.
            return original(block, *args, **kwargs)

        def initialize(*arguments: Any) -> None:
            root.ops = ops
            initializer(*arguments)

        root.ops = writers
        try:
            return original(block, *args, **{**kwargs, "initializer": initialize})
        finally:
            if root.ops is writers:
                root.ops = ops

    replace(patches, "paddle.base.framework:Block.create_parameter", create_parameter)
    for edit in ("set_output", "_rename_output", "copy_from"):
        watch(patches, f"paddle.base.core:OpDesc.{edit}", index.notice_edit)
    watch(patches, "paddle.base.core:BlockDesc._rename_var", index.forget)


def _is_final(name: Any, block: Any) -> bool:
    """Whether the parameter will be so named: a renamed variable is filed under its old name."""
    return isinstance(name, str) and (name not in block.vars or block.vars[name].name == name)


RELIES_ON = (
    "paddle.base.framework:Block.create_parameter",
    "paddle.base.framework:Operator.output_arg_names",
    "paddle.base.framework:Parameter.__init__",
    "paddle.base.framework:Variable.__init__",
)
NEEDS_VERIFIED_COMMIT = True
