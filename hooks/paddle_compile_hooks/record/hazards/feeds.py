"""Measures what is fed, and follows ids back to their feeds through ops that keep the values."""

from __future__ import annotations

from typing import Any, Dict, Hashable, Iterable, NamedTuple, Sequence

from paddle_compile_hooks.record.graphs import Op, Var, in_both_irs

Feed = Dict[Any, Any]  # arrays or tensors, by name


def parts_of(feed: Any) -> Sequence[Feed] | None:
    """Returns a feed's part for each device, or the feed alone. None for what is no feed."""
    parts = feed if isinstance(feed, (list, tuple)) else [feed]
    return parts if all(isinstance(part, dict) for part in parts) else None


def shape_of(value: Any) -> tuple[int, ...]:
    """Returns the shape without copying anything. Of a list, only the length is told."""
    shape = getattr(value, "shape", None)
    if shape is None:
        return (len(value),) if isinstance(value, (list, tuple)) else ()
    return tuple(shape() if callable(shape) else shape)


def has_no_rows(value: Any) -> bool:
    return shape_of(value)[:1] == (0,)


def samples_in(value: Any) -> int:
    """Returns what a batch is split by: the sequences of a LoD tensor, otherwise the rows."""
    offsets = value.lod() if hasattr(value, "lod") else None
    return len(offsets[0]) - 1 if offsets else next(iter(shape_of(value)), 0)


def numbers_in(value: Any) -> Any:
    """Returns the values as an array, which may be the caller's own, or None if there are none."""
    if not hasattr(value, "flat"):
        import numpy

        if has_no_rows(value):  # a tensor without memory cannot be read
            return None
        try:
            value = numpy.asarray(value)
        except ValueError:  # a ragged list, which Paddle will refuse in its own words
            return None
    return value if value.size and value.dtype.kind in "iuf" else None


_CASTS = in_both_irs("cast")
_COPIES = in_both_irs("assign share_data memcpy lod_reset c_identity")
_REARRANGERS = in_both_irs(
    "reshape squeeze unsqueeze flatten flatten_contiguous_range transpose sequence_reshape "
    "concat stack flip reverse roll expand expand_v2 tile"
)
_SLICES = in_both_irs("slice")
_SPLITS = in_both_irs("split split_with_num")


class Cut(NamedTuple):
    """A range of one axis. A split's holds only if the axis has the `size` that was declared."""

    axis: int
    start: int
    stop: int
    size: int | None = None


class Source(NamedTuple):
    """A feed, and the cuts and casts that make ids of it, in the order in which they run."""

    feed: str
    cuts: tuple[Cut, ...] = ()
    casts: tuple[str, ...] = ()

    def read(self, feed: Feed) -> Any:
        """Returns the ids as an array, or None where there are none."""
        value = feed.get(self.feed)
        ids = None if value is None else numbers_in(value)
        if ids is None:
            return None
        for axis, start, stop, size in self.cuts:
            if axis >= ids.ndim or size not in (None, ids.shape[axis]):
                return None
            ids = ids[(slice(None),) * axis + (slice(start, stop),)]
        for dtype in self.casts:
            ids = ids.astype(dtype, copy=False)
        return ids if ids.size else None


def sources_of(ids: Var) -> list[Source]:
    """Returns the feeds whose values all reach `ids`. What the graph computes is left out."""
    found = []
    seen: set[Hashable] = set()
    pending = [(ids, Source(""))]
    while pending:
        var, path = pending.pop()
        if (var.key(), path) in seen or var.may_be_overwritten():
            continue
        seen.add((var.key(), path))
        op = var.producer()
        if op is None:
            if var.name is not None:
                found.append(path._replace(feed=var.name))
            continue
        longer = _through(op, var, path)
        if longer is not None:
            pending += [(operand, longer) for operand in reversed(op.data_inputs())]
    return found


def _through(op: Op, output: Var, path: Source) -> Source | None:
    """Returns the path with the op put in front, or None where the op changes the values."""
    if op.type in _COPIES:
        return path
    if op.type in _CASTS and output.dtype in ("int32", "int64"):
        return path._replace(casts=(output.dtype, *path.casts))
    if op.type in _REARRANGERS:
        # A later cut is stated in axes that the feed does not have.
        return None if path.cuts else path
    if op.type in _SLICES and not (path.cuts and op.attribute("decrease_axis")):
        cuts = _slice_cuts(op)
    elif op.type in _SPLITS:
        cuts = _split_cuts(op, output)
    else:
        return None
    return None if cuts is None else path._replace(cuts=cuts + path.cuts)


def _slice_cuts(op: Op) -> tuple[Cut, ...] | None:
    axes, starts, stops = map(op.attribute, ("axes", "starts", "ends"))
    if starts is None or stops is None or min(axes, default=-1) < 0:
        return None
    return tuple(map(Cut, axes, starts, stops))


def _split_cuts(op: Op, output: Var) -> tuple[Cut, ...] | None:
    axis = op.attribute("axis")
    if axis is None or not output.shape:
        return None
    axis = int(axis) % len(output.shape)
    parts = op.outputs()
    widths = [part.shape[axis] for part in parts]
    index = [part.key() for part in parts].index(output.key())
    if min(widths[: index + 1]) < 0:
        return None
    start = sum(widths[:index])
    return (Cut(axis, start, start + widths[index], sum(widths) if min(widths) >= 0 else None),)


def inputs_behind(variables: Iterable[Var]) -> list[Var]:
    """Returns the feeds and parameters from which the variables are computed."""
    found = []
    seen: set[Hashable] = set()
    pending = list(variables)
    while pending:
        var = pending.pop()
        if var.key() not in seen:
            seen.add(var.key())
            op = var.producer()
            if op is not None:
                pending += op.all_inputs()
            elif var.name is not None:
                found.append(var)
    return found
