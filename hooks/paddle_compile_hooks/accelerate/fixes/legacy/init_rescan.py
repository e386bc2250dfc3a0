"""Searches only a new parameter's writers for its initializer, from an index that grows."""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.accelerate.fixes.legacy.writers import by_output
from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.accelerate.replacing import watch
from paddle_compile_hooks.runtime.patches import Patches

_CREATE = "paddle.base.framework:Block.create_parameter"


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
        writers = self._by_name.get(name, [])
        return writers if len(writers) < 2 else ops  # Paddle's error has them in the block's order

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
    index = _Writers()
    rewrite(patches, _CREATE, {"block.ops": "{writers}(var.name, block.ops)"}, writers=index.of)
    for edit in ("set_output", "_rename_output", "copy_from"):
        watch(patches, f"paddle.base.core:OpDesc.{edit}", index.notice_edit)
    watch(patches, "paddle.base.core:BlockDesc._rename_var", index.forget)


RELIES_ON = (_CREATE, "paddle.base.framework:Operator.output_arg_names")
NEEDS_VERIFIED_COMMIT = True
