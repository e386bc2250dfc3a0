"""Reads from a trainer's program what it exchanges with the parameter servers."""

from __future__ import annotations

import functools
import operator
from typing import Any, Iterable, Iterator, NamedTuple

from paddle_compile_hooks.record.graphs import Op, Var, ops_of
from paddle_compile_hooks.record.hazards.feeds import Source, sources_of
from paddle_compile_hooks.record.user_sites import CallSite

_ITEM_BYTES = {"float16": 2, "bfloat16": 2, "float32": 4, "int32": 4, "float64": 8, "int64": 8}
_LOOKUP_GRADIENTS = ("lookup_table_grad", "lookup_table_v2_grad")
_SPLITS = ("split_selected_rows", "split_ids")
_KEEP_ROWS = ("scale", "elementwise_mul", "elementwise_div", "assign")
_MERGE_ROWS = ("sum", "merge_selected_rows", "clip", "clip_by_norm")


class DenseBlock(NamedTuple):
    """The largest block of a variable, or of a group that travels as one."""

    name: str
    parameter: str
    direction: str
    size: int
    whole_size: int
    servers: int


class SparseSend(NamedTuple):
    """A gradient that holds one row for each id or, once merged, for each distinct id."""

    name: str
    row_size: int
    servers: int
    sources: list[Source]
    site: CallSite | None
    sections: tuple[int, ...] = ()  # the rows that each server holds; empty where ids are hashed
    is_merged: bool = True
    declared_ids: int | None = None
    ids_per_sample: int | None = None


def product(numbers: Iterable[int]) -> int:
    return functools.reduce(operator.mul, numbers, 1)


def _bytes(var: Var, shape: tuple[int, ...]) -> int:
    """Returns the size of a tensor of that shape, or 0 where it is not known."""
    return product(max(dim, 0) for dim in shape) * _ITEM_BYTES.get(var.dtype or "", 0)


def dense_blocks(op: Op, fleet_servers: int | None) -> Iterator[DenseBlock]:
    """Yields those of a `send` or `recv` op. Fleet's do not say how many servers there are."""
    is_send = op.type == "send"
    direction = "send" if is_send else "receive"
    dense = [var for var in (op.inputs("X") if is_send else op.outputs()) if not var.is_sparse]
    if not dense:
        return
    parameter = (op.attribute("op_role_var") or [""])[0]
    servers = len(op.attribute("epmap") or ())
    whole = sum(_bytes(var, var.shape) for var in dense)
    if not servers:
        if fleet_servers and not op.attribute("is_sparse"):
            largest = str(max(dense, key=lambda var: _bytes(var, var.shape)).name)
            name = largest if len(dense) == 1 else f"{largest} and {len(dense) - 1} more"
            parameter = largest.partition("@")[0]
            yield DenseBlock(
                name, parameter, direction, whole // fleet_servers, whole, fleet_servers
            )
        return
    for var in dense:
        shape = var.shape
        parts = len(op.attribute(f"{op.type}_varnames") or ())  # the op itself splits
        if shape and parts > 1:
            shape = (max(op.attribute("sections") or [-(-shape[0] // parts)]), *shape[1:])
        yield DenseBlock(str(var.name), parameter, direction, _bytes(var, shape), whole, servers)


def sparse_send(op: Op) -> SparseSend | None:
    """Returns the sparse gradient that the op sends, if its rows can be traced to ids."""
    blocks = op.inputs("X")
    if op.type != "send" or not blocks or not blocks[0].is_sparse or not op.attribute("epmap"):
        return None
    gradient = blocks[0]
    sections = op.attribute("sections") or gradient.shape[:1]
    maker = gradient.producer()
    if maker is not None and maker.type in _SPLITS:
        (gradient,) = maker.inputs("X") or maker.inputs("Ids")
        sections = maker.attribute("height_sections", ())
    lookups, is_merged = _lookups_behind(gradient)
    if not lookups:
        return None
    ids = [var for lookup in lookups for var in lookup.inputs("Ids")]
    is_declared = all(min(var.shape, default=-1) > 0 for var in ids)
    is_regular = all(min(var.shape[1:], default=1) > 0 for var in ids)
    return SparseSend(
        name=str(gradient.name),
        row_size=_bytes(gradient, gradient.shape[1:]),
        servers=len(op.attribute("epmap")),
        sections=tuple(sections),
        # The communicator, to which `send_varnames` hands the gradient, merges it too.
        is_merged=is_merged or bool(op.attribute("send_varnames")),
        declared_ids=sum(product(var.shape) for var in ids) if is_declared else None,
        ids_per_sample=sum(product(var.shape[1:]) for var in ids) if is_regular else None,
        sources=[source for var in ids for source in sources_of(var)],
        site=lookups[0].site(),
    )


def fleet_lookup(op: Op, servers: int) -> SparseSend:
    """Returns what Fleet pulls, and later pushes: a row for each distinct id of a hash table."""
    (table,) = op.inputs("W")
    sources = [source for var in op.inputs("Ids") for source in sources_of(var)]
    return SparseSend(str(table.name), _bytes(table, table.shape[1:]), servers, sources, op.site())


def _lookups_behind(gradient: Var) -> tuple[list[Op], bool]:
    """Returns the lookup gradients whose rows it holds, and whether equal ids were merged."""
    lookups, is_merged, pending = [], False, [gradient]
    while pending:
        op = pending.pop().producer()
        if op is None:
            continue
        if op.type in _LOOKUP_GRADIENTS:
            lookups.append(op)
        elif op.type in _KEEP_ROWS + _MERGE_ROWS:
            is_merged |= op.type in _MERGE_ROWS
            pending += op.inputs("X")
    return lookups, is_merged


def first_use(program: Any, parameter: str) -> CallSite | None:
    """Returns the user's line that built the first op to read the parameter."""
    for op in ops_of(program):
        if any(var.name == parameter for var in op.all_inputs()):
            return op.site()
    return None
