"""Makes a predictor through cpp/predictor_cache.cpp, and reads what that has seen."""

from __future__ import annotations

import contextlib
import ctypes
import os
from typing import IO, Any, Iterator, Sequence

from paddle_compile_hooks.runtime.cpp import library
from paddle_compile_hooks.runtime.wrappers import Function

CALLS = {
    "onednn_layout": "_ZNK3phi11DenseTensor8mem_descEv",
    "dnnl_memory_desc_query": "dnnl_memory_desc_query",
}

_VALUE_OFFSET = object.__basicsize__  # pybind11 keeps the C++ object's address after the header


class Start(ctypes.Structure):
    """`Start` of cpp/predictor_cache.cpp."""

    _fields_ = (
        ("program_file", ctypes.c_char_p),
        ("weights_file", ctypes.c_char_p),
        ("stored_file", ctypes.c_char_p),
        ("weights", ctypes.POINTER(ctypes.c_char_p)),
        ("save_to", ctypes.c_char_p),
        ("describe_to", ctypes.c_char_p),
        ("is_translated", ctypes.c_bool),
        ("is_optimised", ctypes.c_bool),
        ("program", ctypes.c_void_p),
        ("scope", ctypes.c_void_p),
        ("loaded_scope", ctypes.c_void_p),
    )

    def __init__(
        self, is_translated: bool, weights: Sequence[str] = (), **files: IO[bytes] | None
    ) -> None:
        names = (ctypes.c_char_p * (len(weights) + 1))(*(name.encode() for name in weights))
        paths = {role: b"/proc/self/fd/%d" % file.fileno() for role, file in files.items() if file}
        super().__init__(is_translated=is_translated, weights=names, **paths)

    def run(self, create: Function, config: Any) -> Any:
        try:
            library.load().cache_begin(ctypes.byref(self))
            return create(config)
        finally:
            library.load().cache_begin(None)


def is_row_major(tensor: Any) -> bool:
    """Whether a tensor that oneDNN has made is in the usual order."""
    ask, shape = library.load().cache_is_row_major, tensor.shape()
    ask.restype = ctypes.c_bool
    return bool(ask(_object_of(tensor), (ctypes.c_int64 * len(shape))(*shape), len(shape)))


@contextlib.contextmanager
def memory_file(content: bytes = b"") -> Iterator[IO[bytes]]:
    """A file that Paddle can open, and that needs no disk."""
    with open(os.memfd_create("paddle-compile-prof"), "r+b") as file:
        file.write(content)
        file.seek(0)
        yield file


@contextlib.contextmanager
def borrowed(kind: Any, address: int) -> Iterator[Any]:
    """Python's view of a C++ object that a predictor owns, such as its `Scope`."""
    view = kind.__new__(kind)
    value = _object_of(view)
    value.value = address
    try:
        yield view
    finally:
        value.value = None  # so that Python does not free it


def _object_of(view: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p.from_address(id(view) + _VALUE_OFFSET)
