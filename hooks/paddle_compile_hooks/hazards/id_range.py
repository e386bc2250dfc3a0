"""`id-range`: a fed id that is negative or beyond the table that it indexes."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from paddle_compile_hooks import capabilities
from paddle_compile_hooks.hazards.feeds import Feed, shape_of
from paddle_compile_hooks.hazards.graphs import Graph, Op
from paddle_compile_hooks.hazards.reporting import Hazard, Reporter, counted
from paddle_compile_hooks.hazards.sources import Source, sources_of
from paddle_compile_hooks.user_sites import Site

RULE = "id-range"

# Op type → the slots of its ids and of its table.
_EMBEDDINGS = {
    "lookup_table": ("Ids", "W"),
    "lookup_table_v2": ("Ids", "W"),
    "fused_embedding_seq_pool": ("Ids", "W"),
    "distributed_lookup_table": ("Ids", "W"),
    "pd_op.embedding": ("x", "weight"),
}
_GATHERS = {"gather": ("Index", "X"), "pd_op.gather": ("index", "x")}
LOOKUPS = {**_EMBEDDINGS, **_GATHERS}

_NO_PADDING = -1
_UNBOUNDED = 2**63


class Table(NamedTuple):
    """What an op indexes. `height` is None where only the run tells it."""

    name: str | None
    axis: int
    height: int | None
    padding: int | None = None
    wraps: bool = False

    def height_in(self, feed: Feed) -> int:
        shape = shape_of(feed[self.name]) if self.name in feed else ()
        if self.axis < len(shape):
            return shape[self.axis]
        return _UNBOUNDED if self.height is None else self.height


class Lookup(NamedTuple):
    source: Source
    table: Table
    op_type: str
    site: Site | None


def find_lookups(graph: Graph) -> list[Lookup]:
    """Only of the global block: a branch or a loop may never see the ids that it guards against."""
    lookups: dict[tuple[Source, Table], Lookup] = {}
    for op in graph.ops(LOOKUPS):
        table = _gathered_table(op) if op.type in _GATHERS else _embedding_table(op)
        if table is None:
            continue
        for ids in op.inputs(LOOKUPS[op.type][0]):
            for source in sources_of(ids):
                if (source, table) not in lookups:
                    lookups[source, table] = Lookup(source, table, op.type, op.site())
    return list(lookups.values())


def _embedding_table(op: Op) -> Table | None:
    (table,) = op.inputs(_EMBEDDINGS[op.type][1])
    is_on_servers = op.type == "distributed_lookup_table" and not op.attribute("height_sections")
    if is_on_servers or op.attribute("is_distributed") or table.is_sparse or not table.shape:
        return None  # a hash table takes any id
    padding = op.attribute("padding_idx", _NO_PADDING)
    height = table.shape[0] if table.shape[0] > 0 else None
    return Table(table.name, 0, height, None if padding == _NO_PADDING else padding)


def _gathered_table(op: Op) -> Table | None:
    (table,) = op.inputs(_GATHERS[op.type][1])
    axis = op.attribute("axis", 0)
    if axis is None or not table.shape:
        return None
    axis = int(axis) % len(table.shape)
    height = table.shape[axis] if table.shape[axis] > 0 else None
    return Table(table.name, axis, height, wraps=capabilities.imported().gather_wraps_negative_ids)


def check(reporter: Reporter, lookups: list[Lookup], feed: Feed, fed_at: Site | None) -> None:
    for lookup in lookups:
        ids = lookup.source.read(feed)
        if ids is None:
            continue
        table = lookup.table
        height = table.height_in(feed)
        lowest = -height if table.wraps else 0
        if _all_within(ids, lowest, height):
            continue
        bad = ids[((ids < lowest) | (ids >= height)) & (ids != table.padding)]
        if bad.size:
            describe = functools.partial(_describe, lookup, ids.size, bad, height, fed_at)
            reporter.report(RULE, f"{lookup.source.feed}:{lookup.site}", describe)


def _all_within(ids: Any, lowest: int, height: int) -> bool:
    if lowest == 0 and ids.dtype.char == "l":
        # Read as unsigned, a negative int64 is huge, so one pass tests both ends.
        unsigned = ids.view("L")
        return bool(unsigned.item(unsigned.argmax()) < height)
    return bool(lowest <= ids.min().item() and ids.max().item() < height)


def _describe(lookup: Lookup, fed: int, bad: Any, height: int, fed_at: Site | None) -> Hazard:
    table = lookup.table
    name = repr(table.name) if table.name else "its table"
    low, high = bad.min().item(), bad.max().item()
    if height == _UNBOUNDED:
        allowed = "no negative id"
    else:
        allowed = f"ids from {-height if table.wraps else 0} to {height - 1}"
    values = f"the id {low}" if low == high else f"ids from {low} to {high}"
    remedies = []
    if low < 0 and lookup.op_type in _EMBEDDINGS:
        remedies.append(
            "Give padding and unknown tokens a row of the table, and pass that row as padding_idx "
            "(padding_idx=-1 means the last row, not the id -1)."
        )
    if high >= height and lookup.op_type in _EMBEDDINGS:
        remedies.append(f"Give the table at least {high + 1:,} rows, or map the ids into it.")
    return Hazard(
        title=f"The feed {lookup.source.feed!r} holds {values}, out of range for {name}",
        evidence=f"{lookup.op_type} takes {allowed} here; this batch has {counted(fed, 'id')}, "
        f"{bad.size:,} out of range. Paddle raises, crashes or silently reads other "
        "memory, depending on its release and the device.",
        advice=" ".join(remedies) or "Drop or clip these indices before you feed them.",
        culprit=lookup.site,
        user_site=fed_at,
    )
