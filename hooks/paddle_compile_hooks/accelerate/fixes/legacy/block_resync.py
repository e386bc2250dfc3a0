"""Skips a block's sync with C++ where it would find nothing.

That is where the two were in step before, C++ has lost nothing since, and it has gained just what
Python has.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from paddle_compile_hooks.accelerate.replacing import replace, watch
from paddle_compile_hooks.accelerate.verification import digest
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Function

# These can change what C++ holds without changing its counts.
_LOSSES = (
    "BlockDesc._move_from",
    "BlockDesc._remove_op",
    "BlockDesc._remove_var",
    "BlockDesc._rename_var",
    "VarDesc.set_name",
)


def _names(block: Any) -> list[str]:
    # Several times faster than through the OrderedDict's own iterator.
    return list(dict.keys(block.vars))


class _InStep(NamedTuple):
    """What a block held when both sides agreed."""

    desc: Any
    ops: list[Any]
    names: list[str]

    def still(self, block: Any) -> bool:
        desc, ops, names = block.desc, block.ops, _names(block)
        return (
            desc is self.desc
            and ops[: len(self.ops)] == self.ops
            and names[: len(self.names)] == self.names
            and desc.op_size() == len(ops)
            and all(desc.op(i) is ops[i].desc for i in range(len(self.ops), len(ops)))
            and all(desc.has_var(name.encode()) for name in names[len(self.names) :])
            # C++ makes variables unasked, and has no cheaper count of them.
            and len(desc.all_vars()) == len(names)
        )


class _Syncs:
    """Follows the block that was synchronised last."""

    def __init__(self) -> None:
        self._last: _InStep | None = None
        self._count = 0

    def forget(self, _: Any = None) -> None:
        self._last = None

    def sync(self, original: Function, block: Any) -> None:
        if self._last is None or not self._last.still(block):
            self.forget()
            original(block)
        self._remember(block)
        self._count += 1

    def edit(self, original: Function, block: Any, *args: Any, **kwargs: Any) -> Any:
        """An edit changes both sides alike, so one that began with a sync ends in step."""
        count = self._count
        result = original(block, *args, **kwargs)
        if self._count != count:
            self._remember(block)
        return result

    def _remember(self, block: Any) -> None:
        self._last = _InStep(block.desc, list(block.ops), _names(block))


def apply(patches: Patches) -> None:
    syncs = _Syncs()
    replace(patches, "paddle.base.framework:Block._sync_with_cpp", syncs.sync)
    for edit in ("_insert_op", "_remove_op", "_remove_var"):
        replace(patches, f"paddle.base.framework:Block.{edit}", syncs.edit)
    for loss in filter(digest, (f"paddle.base.core:{method}" for method in _LOSSES)):
        watch(patches, loss, syncs.forget)


RELIES_ON = (
    "paddle.base.framework:Block._insert_op",
    "paddle.base.framework:Block._remove_op",
    "paddle.base.framework:Block._remove_var",
    "paddle.base.framework:Block._sync_with_cpp",
    "paddle.base.framework:Block.has_var",
    "paddle.base.framework:Block._insert_op_without_sync",
)
NEEDS_VERIFIED_COMMIT = True
