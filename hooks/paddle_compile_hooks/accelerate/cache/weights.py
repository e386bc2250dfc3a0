"""Moves a predictor's weights between its scope and an entry, with no copy in between."""

from __future__ import annotations

import ctypes
import re
from typing import Any, Iterable, NamedTuple, Sequence

from paddle_compile_hooks.accelerate.cache.native import borrowed, is_row_major
from paddle_compile_hooks.accelerate.cache.store import Entry, in_parallel
from paddle_compile_hooks.shared import capabilities

_CHANNELS_LAST = re.compile(rb"ND?H?WC|NLC")  # Paddle then turns the axes of oneDNN's tensors


class Weight(NamedTuple):
    name: str
    dtype: int
    shape: Sequence[int]


def tensors_in(scope_address: int, names: Iterable[str]) -> dict[str, Any]:
    """Those of the names that hold numbers. They last as long as their predictor."""
    with borrowed(capabilities.core()._Scope, scope_address) as scope:
        variables = {name: scope.find_var(name) for name in sorted(names)}
    tensors = {name: each.get_tensor() for name, each in variables.items() if each is not None}
    return {name: tensor for name, tensor in tensors.items() if tensor._is_initialized()}


def own_names(scope_address: int) -> set[str]:
    """Those of a scope's variables that are not its parent's."""
    with borrowed(capabilities.core()._Scope, scope_address) as scope:
        return set(scope.local_var_names())


def table_of(tensors: dict[str, Any]) -> list[Weight]:
    return [Weight(name, int(each._dtype()), each.shape()) for name, each in tensors.items()]


def bytes_of(tensor: Any) -> memoryview:
    size = tensor._numel() * capabilities.core().size_of_dtype(tensor._dtype())
    if not size:
        return memoryview(bytearray())
    return memoryview((ctypes.c_char * size).from_address(tensor._ptr())).cast("B")


def fill(scope_address: int, table: Sequence[Weight], entry: Entry, first_blob: int) -> None:
    core, buffers = capabilities.core(), []
    with borrowed(core._Scope, scope_address) as scope:
        for name, dtype, shape in table:
            tensor = scope.var(name).get_tensor()
            tensor._set_dims(shape)
            tensor._mutable_data(core.CPUPlace(), core.VarDesc.VarType(dtype))
            buffers.append(bytes_of(tensor))
    in_parallel(lambda blob: entry.read_into(*blob), enumerate(buffers, first_blob))


def are_equal(ours: dict[str, Any], paddles: dict[str, Any], program: bytes) -> bool:
    """Reads through Paddle's own view of a tensor, which also knows its strides."""
    has_channels_last = bool(_CHANNELS_LAST.search(program))

    def content(tensor: Any) -> Any:
        array, layout = tensor.__array__(), tensor._layout()
        if layout == "ONEDNN" and not has_channels_last and _is_in_usual_order(tensor):
            layout = "NCHW"
        return layout, tensor.lod(), array.dtype, array.shape, array.tobytes()

    return ours.keys() == paddles.keys() and all(
        content(ours[name]) == content(paddles[name]) for name in ours
    )


def _is_in_usual_order(tensor: Any) -> bool:
    """oneDNN has only one order for a tensor with one long axis, such as a folded bias."""
    return sum(size > 1 for size in tensor.shape()) <= 1 or is_row_major(tensor)
