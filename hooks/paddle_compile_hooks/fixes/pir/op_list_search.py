"""To sort and to prune ops for the backward pass, Paddle searches a list of them for each one."""

from __future__ import annotations

from typing import Any, Iterable, Iterator

from paddle_compile_hooks.fixes.pir.rewriting import rewrite
from paddle_compile_hooks.patching import Patches

_SORT = "paddle.autograd.backward_utils:inverse_sort_op"
_PRUNE = "paddle.autograd.ir_backward:prune_ops"


class _IndexedOps:
    """As much of a list as the two functions use. Ops are equal only if they are identical."""

    def __init__(self, ops: Iterable[Any] = ()) -> None:
        self._ops: list[Any] = []
        self._first_index: dict[Any, int] = {}
        for op in ops:
            self.append(op)

    def append(self, op: Any) -> None:
        self._first_index.setdefault(op, len(self._ops))
        self._ops.append(op)

    def index(self, op: Any) -> int:
        return self._first_index[op]

    def __contains__(self, op: Any) -> bool:
        return op in self._first_index

    def __iter__(self) -> Iterator[Any]:
        return iter(self._ops)

    def __len__(self) -> int:
        return len(self._ops)


def apply(patches: Patches) -> None:
    rewrite(patches, _SORT, {"ops = []": "ops = {indexed}()"}, indexed=_IndexedOps)
    edits = {
        "list(total_ops)": "{indexed}(total_ops)",
        "next_op in total_ops": "next_op in total_ops_list",
    }
    rewrite(patches, _PRUNE, edits, indexed=_IndexedOps)


RELIES_ON = (_SORT, _PRUNE)
