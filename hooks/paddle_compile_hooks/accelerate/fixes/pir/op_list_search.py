"""Backward's sorting and pruning look ops up in a dictionary."""

from __future__ import annotations

from typing import Any, Iterable

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_SORT = "paddle.autograd.backward_utils:inverse_sort_op"
_PRUNE = "paddle.autograd.ir_backward:prune_ops"


def _first_places(ops: Iterable[Any]) -> dict[Any, int]:
    """Ops are equal only if they are identical."""
    places: dict[Any, int] = {}
    for place, op in enumerate(ops):
        places.setdefault(op, place)
    return places


def apply(patches: Patches) -> None:
    rewrite(patches, _SORT, {"old_ops if x not in ops": "{index}(old_ops)"}, index=_first_places)
    edits = {
        "list(total_ops)": "list(total_ops); places = {index}(total_ops)",
        "next_op in total_ops": "next_op in places",
        "total_ops_list.index(next_op)": "places[next_op]",
    }
    rewrite(patches, _PRUNE, edits, index=_first_places)


RELIES_ON = (_SORT, _PRUNE)
