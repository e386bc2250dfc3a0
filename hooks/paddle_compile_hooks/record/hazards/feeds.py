"""Measures what is fed: an array, a tensor, a LoD tensor, a list or a number."""

from __future__ import annotations

from typing import Any, Dict

Feed = Dict[str, Any]


def shape_of(value: Any) -> tuple[int, ...]:
    """Copies nothing. Of a list, only the length is told."""
    shape = getattr(value, "shape", None)
    if shape is None:
        return (len(value),) if isinstance(value, (list, tuple)) else ()
    return tuple(shape() if callable(shape) else shape)


def has_no_rows(value: Any) -> bool:
    return shape_of(value)[:1] == (0,)


def samples_in(value: Any) -> int | None:
    """What a batch is split by: the sequences of a LoD tensor, otherwise the rows."""
    offsets = value.lod() if hasattr(value, "lod") else None
    if offsets:
        return len(offsets[0]) - 1
    shape = shape_of(value)
    return shape[0] if shape else None


def numbers_in(value: Any) -> Any:
    """The values as an array, which may be the caller's own; None where there are none."""
    if not hasattr(value, "flat"):
        import numpy

        if has_no_rows(value):  # a tensor without memory cannot be read
            return None
        try:
            value = numpy.asarray(value)
        except ValueError:  # a ragged list, which Paddle will refuse in its own words
            return None
    return value if value.size and value.dtype.kind in "iuf" else None
