"""`id-range`: a fed id that is negative or beyond the table that it indexes."""

from __future__ import annotations

import functools
from typing import Any, Dict, NamedTuple, Tuple

from paddle_compile_hooks.record.hazards.feeds import (
    Feed,
    Source,
    inputs_behind,
    shape_of,
    sources_of,
)
from paddle_compile_hooks.record.hazards.graphs import Graph, Op, Var
from paddle_compile_hooks.record.hazards.reporting import Alert, Reporter, counted
from paddle_compile_hooks.record.user_sites import CallSite
from paddle_compile_hooks.shared import capabilities

RULE = "id-range"

# Op type → the slots of its ids and of its table.
_EMBEDDINGS = {
    "lookup_table": ("Ids", "W"),
    "lookup_table_v2": ("Ids", "W"),
    "fused_embedding_seq_pool": ("Ids", "W"),
    "distributed_lookup_table": ("Ids", "W"),
    "pd_op.embedding": ("x", "weight"),
    "embedding_with_scaled_gradient": ("x", "weight"),
    "pd_op.embedding_with_scaled_gradient": ("x", "weight"),
}
_GATHERS = {"gather": ("Index", "X"), "pd_op.gather": ("index", "x")}
LOOKUPS = {**_EMBEDDINGS, **_GATHERS}

_NO_PADDING = -1
_UNBOUNDED = 2**63


Shape = Tuple[int, ...]
Shapes = Dict[str, Shape]


class Table(NamedTuple):
    """What an op indexes. `height` is as declared, and unbounded where that tells nothing."""

    name: str | None
    axis: int
    height: int
    is_computed: bool
    padding: int | None = None
    wraps: bool = False

    def height_in(self, feed: Feed) -> int:
        is_fed = self.name in feed and not self.is_computed
        return self.height_of(shape_of(feed[str(self.name)])) if is_fed else self.height

    def height_of(self, shape: Shape) -> int:
        """Paddle 3 lets any index into an empty tensor."""
        return (shape[self.axis] or _UNBOUNDED) if self.axis < len(shape) else self.height


class Sizes(NamedTuple):
    """What the tables' true heights follow from. Paddle holds no weight or feed to its shape."""

    stored: Shapes  # of the weights in the scope
    declared: Shapes  # of the inputs and weights that tables are computed from

    def height_of(self, table: Table, feed: Feed) -> int:
        if table.is_computed:
            return table.height if self._is_as_declared(feed) else _UNBOUNDED
        if table.name in self.stored and table.name not in feed:
            return table.height_of(self.stored[str(table.name)])
        return table.height_in(feed)

    def _is_as_declared(self, feed: Feed) -> bool:
        for name, declared in self.declared.items():
            actual = shape_of(feed[name]) if name in feed else self.stored.get(name, declared)
            if any(0 <= expected != size for expected, size in zip(declared, actual)):
                return False
        return True


class Lookup(NamedTuple):
    source: Source
    table: Table
    op_type: str
    site: CallSite | None


class Misfit(NamedTuple):
    """The ids of one batch that are out of range for one lookup."""

    lookup: Lookup
    fed: int
    bad: Any
    height: int

    @property
    def subject(self) -> str:
        return f"{self.lookup.source.feed}:{self.lookup.site}"


def find_lookups(graph: Graph) -> list[Lookup]:
    """Only of the global block: a branch or a loop may never see the ids that it guards against."""
    lookups: dict[tuple[Source, Table], Lookup] = {}
    for op in graph.ops(LOOKUPS):
        table = _indexed_table(op)
        if table is None:
            continue
        for ids in op.inputs(LOOKUPS[op.type][0]):
            for source in sources_of(ids):
                if (source, table) not in lookups:
                    lookups[source, table] = Lookup(source, table, op.type, op.site())
    return list(lookups.values())


def _indexed_table(op: Op) -> Table | None:
    return _gathered_table(op) if op.type in _GATHERS else _embedding_table(op)


def _embedding_table(op: Op) -> Table | None:
    (table,) = op.inputs(_EMBEDDINGS[op.type][1])
    is_on_servers = op.type == "distributed_lookup_table" and not op.attribute("height_sections")
    if is_on_servers or op.attribute("is_distributed") or table.is_sparse or not table.shape:
        return None  # a hash table takes any id
    padding = op.attribute("padding_idx", _NO_PADDING)
    return _table_of(table, 0)._replace(padding=None if padding == _NO_PADDING else padding)


def _gathered_table(op: Op) -> Table | None:
    (table,) = op.inputs(_GATHERS[op.type][1])
    axis = op.attribute("axis", 0)
    if axis is None or not table.shape:
        return None
    wraps = capabilities.imported().gather_wraps_negative_ids
    return _table_of(table, int(axis) % len(table.shape))._replace(wraps=wraps)


def _table_of(var: Var, axis: int) -> Table:
    is_computed = var.producer() is not None
    is_known = var.shape[axis] > 0 and not (is_computed and var.may_outgrow_its_shape)
    return Table(var.name, axis, var.shape[axis] if is_known else _UNBOUNDED, is_computed)


def declared_behind_tables(graph: Graph) -> Shapes:
    """The declared shapes from which the height of some computed table was inferred."""
    computed = []
    for op in graph.ops(LOOKUPS):
        table = _indexed_table(op)
        if table is not None and table.is_computed and table.height != _UNBOUNDED:
            computed += op.inputs(LOOKUPS[op.type][1])
    return {str(var.name): var.shape for var in inputs_behind(computed) if var.shape}


def read_sizes(lookups: list[Lookup], declared: Shapes, scope: Any) -> Sizes:
    names = {table.name for _, table, _, _ in lookups if table.name and not table.is_computed}
    stored = {}
    for name in names.union(declared):
        variable = scope.find_var(name)
        if variable is not None and variable.get_tensor()._is_initialized():
            stored[name] = shape_of(variable.get_tensor())
    return Sizes(stored, declared)


def all_fit(lookups: list[Lookup], feed: Feed) -> bool:
    for source, table, _, _ in lookups:
        ids = source.read(feed)
        if ids is not None and not _all_within(ids, table.height_in(feed), table.wraps):
            return False
    return True


def find_misfits(lookups: list[Lookup], feed: Feed, sizes: Sizes) -> list[Misfit]:
    misfits = []
    for lookup in lookups:
        ids, table = lookup.source.read(feed), lookup.table
        if ids is None:
            continue
        height = sizes.height_of(table, feed)
        if _all_within(ids, height, table.wraps):
            continue
        lowest = -height if table.wraps else 0
        bad = ids[((ids < lowest) | (ids >= height)) & (ids != table.padding)]
        if bad.size:
            misfits.append(Misfit(lookup, ids.size, bad, height))
    return misfits


def report(reporter: Reporter, misfits: list[Misfit], fed_at: CallSite | None) -> None:
    for misfit in misfits:
        reporter.report(RULE, misfit.subject, functools.partial(_describe, misfit, fed_at))


def _all_within(ids: Any, height: int, wraps: bool) -> bool:
    if not wraps and ids.dtype.char == "l":
        # Read as unsigned, a negative int64 is huge, so one pass tests both ends.
        unsigned = ids.view("L")
        return bool(unsigned.item(unsigned.argmax()) < height)
    lowest = -height if wraps else 0
    return bool(lowest <= ids.min().item() and ids.max().item() < height)


def _describe(misfit: Misfit, fed_at: CallSite | None) -> Alert:
    lookup, fed, bad, height = misfit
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
    return Alert(
        title=f"The feed {lookup.source.feed!r} holds {values}, out of range for {name}",
        evidence=f"{lookup.op_type} takes {allowed} here; this batch has {counted(fed, 'id')}, "
        f"{bad.size:,} out of range. Paddle raises, crashes or silently reads other "
        "memory, depending on its release and the device.",
        advice=" ".join(remedies) or "Drop or clip these indices before you feed them.",
        culprit=lookup.site,
        user_site=fed_at,
    )
