"""Follows an input that has no rows to the first op that cannot do without them."""

from __future__ import annotations

from typing import Container, Hashable, NamedTuple

from paddle_compile_hooks.record.hazards.graphs import Graph, Op, Var
from paddle_compile_hooks.record.user_sites import CallSite

# Over no rows these raise, or give NaN or infinity.
_REDUCTIONS = frozenset(
    {"mean", "reduce_mean", "reduce_max", "reduce_min", "pd_op.mean", "pd_op.max", "pd_op.min"}
)
# The legacy kernels of these raise or crash on an operand without rows. PIR's take it.
_REFUSING = frozenset({"mul", "matmul_v2", "concat"})
_CONCATS = ("concat", "pd_op.concat")
# What comes out of these may have rows again.
_ADDING_ROWS = frozenset(
    {"pad", "pd_op.pad", "while", "conditional_block", "recurrent", "py_func", "pd_op.py_func"}
)


class Need(NamedTuple):
    """An op that needs the rows of an input, and the user's line that built it."""

    input: str
    op_type: str
    site: CallSite | None


def first_need_of_rows(graph: Graph, names: Container[str | None]) -> Need | None:
    """For when all these inputs are empty. A branch or a loop may be guarded, and is left out."""
    rows_from: dict[Hashable, str] = {}  # the input whose rows a variable has

    def input_of(var: Var) -> str | None:
        is_input = var.name in names and var.producer() is None
        return var.name if is_input else rows_from.get(var.key)

    for op in graph.ops():
        batch = next((var for var in op.all_inputs() if input_of(var)), None)
        if batch is None or _may_add_rows(op, batch):
            continue
        name = str(input_of(batch))
        kept = [var for var in op.outputs() if var.shape[:1] == batch.shape[:1]]
        if op.type in _REFUSING or (op.type in _REDUCTIONS and not kept):
            return Need(name, op.type, op.site())
        rows_from.update({var.key: name for var in kept})
    return None


def _may_add_rows(op: Op, batch: Var) -> bool:
    if op.type in _CONCATS:
        return op.attribute("axis", 0) in (0, -len(batch.shape), None)
    return op.type in _ADDING_ROWS
