"""Makes a predictor through runtime/cpp/predictor_cache.cpp, and reads what that has seen."""

from __future__ import annotations

import contextlib
import ctypes
import os
from typing import IO, Any, Iterator, Sequence

from paddle_compile_hooks.runtime import system
from paddle_compile_hooks.runtime.cpp import library
from paddle_compile_hooks.runtime.wrappers import Function

CALLS = {
    "is_contiguous": "_ZNK3phi15DenseTensorMeta13is_contiguousEv",
    "onednn_layout": "_ZNK3phi11DenseTensor8mem_descEv",
    "dnnl_memory_desc_query": "dnnl_memory_desc_query",
}

_VALUE_OFFSET = object.__basicsize__  # pybind11 keeps the C++ object's address after the header


class Start(ctypes.Structure):
    """One call of `create_predictor`. `Start` in the C++ file explains each field."""

    optimised_program = b""  # as an entry holds it
    _fields_ = (
        ("program_file", ctypes.c_char_p),
        ("weights_file", ctypes.c_char_p),
        ("stored_file", ctypes.c_char_p),
        ("weights", ctypes.POINTER(ctypes.c_char_p)),
        ("save_to", ctypes.c_char_p),
        ("is_translated", ctypes.c_bool),
        ("is_trial", ctypes.c_bool),
        ("is_optimised", ctypes.c_bool),
        ("pass_seconds", ctypes.c_double),
        ("program", ctypes.c_void_p),
        ("scope", ctypes.c_void_p),
        ("loaded_scope", ctypes.c_void_p),
    )

    def __init__(
        self, is_translated: bool, is_trial: bool, weights: Sequence[str], **files: IO[bytes]
    ) -> None:
        names = (ctypes.c_char_p * (len(weights) + 1))(*(name.encode() for name in weights))
        paths = {role: os.fsencode(system.path_of(file)) for role, file in files.items()}
        super().__init__(is_translated=is_translated, is_trial=is_trial, weights=names, **paths)

    def run(self, create: Function, config: Any) -> Start:
        layer = library.load()
        layer.cache_folded_ops.restype = layer.cache_description.restype = ctypes.c_char_p
        try:
            layer.cache_begin(ctypes.byref(self))
            self.predictor = create(config)  # the addresses above last as long as it does
            self.folded_ops: list[str] = layer.cache_folded_ops().decode().split()
            self.description: bytes = layer.cache_description()  # of a program in PIR
        finally:
            layer.cache_begin(None)
        return self


def is_contiguous(tensor: Any) -> bool:
    """Tells whether a tensor has no strides of its own, which Python sees only in a copy."""
    ask = library.load().cache_is_contiguous
    ask.restype = ctypes.c_bool
    return bool(ask(_object_of(tensor)))


def is_row_major(tensor: Any) -> bool:
    """Tells whether a tensor that oneDNN has made is in the usual order."""
    ask, shape = library.load().cache_is_row_major, tensor.shape()
    ask.restype = ctypes.c_bool
    return bool(ask(_object_of(tensor), (ctypes.c_int64 * len(shape))(*shape), len(shape)))


@contextlib.contextmanager
def borrowed(kind: Any, address: int) -> Iterator[Any]:
    """Yields Python's view of a C++ object that a predictor owns, such as its `Scope`."""
    view = kind.__new__(kind)
    value = _object_of(view)
    value.value = address
    try:
        yield view
    finally:
        value.value = None  # so that Python does not free it


def _object_of(view: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p.from_address(id(view) + _VALUE_OFFSET)
