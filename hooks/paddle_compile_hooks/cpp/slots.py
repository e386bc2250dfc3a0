"""Finds the entries of libpaddle's global offset table, through which it calls its own functions.

Writing another address there redirects those calls. A call through a vtable has no such slot.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import struct
from typing import Iterable, Sequence

from paddle_compile_hooks import capabilities
from paddle_compile_hooks.cpp.library import Unavailable

_RTLD_DI_LINKMAP = 2
_DT_PLTRELSZ, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_JMPREL, _DT_FLAGS = 2, 5, 6, 10, 23, 30
_DF_BIND_NOW = 8
_R_JUMP_SLOT = 7
_SYMBOL_WORDS = 6  # of 32 bits; the first is where its name begins

_dl = ctypes.CDLL("libdl.so.2")
_dl.dlsym.restype, _dl.dlsym.argtypes = ctypes.c_void_p, (ctypes.c_void_p, ctypes.c_char_p)


class _LinkMap(ctypes.Structure):
    _fields_ = (
        ("base", ctypes.c_uint64),
        ("name", ctypes.c_char_p),
        ("dynamic", ctypes.POINTER(ctypes.c_uint64 * 2)),
    )


@functools.lru_cache(maxsize=None)
def libpaddle() -> ctypes.CDLL:
    return ctypes.CDLL(capabilities.module("paddle.base.libpaddle").__file__)


def names() -> Iterable[str]:
    """The mangled names of the functions that have a slot."""
    return _addresses().keys()


def overloads_of(functions: Sequence[str]) -> list[list[str]]:
    """For each name such as `pir::ReadModule`, the mangled names under which it has a slot."""
    paths = ["".join(f"{len(part)}{part}" for part in name.split("::")) for name in functions]
    starts = [(f"_ZN{path}E", f"_ZNK{path}E") for path in paths]
    any_start = tuple(itertools.chain(*starts))
    found = [name for name in names() if name.startswith(any_start)]
    return [[name for name in found if name.startswith(start)] for start in starts]


@functools.lru_cache(maxsize=None)
def slot(name: str) -> ctypes.c_void_p:
    """A live view of a function's slot, whose `value` is the address that its callers reach."""
    symbol = name.encode()
    function = _dl.dlsym(None, symbol) or _dl.dlsym(libpaddle()._handle, symbol)
    if name not in _addresses() or not function:
        raise Unavailable(f"this Paddle does not call {name} through a slot")
    entry = ctypes.c_void_p.from_address(_addresses()[name])
    entry.value = function  # it is bound lazily, and the loader would write over a redirection
    return entry


@functools.lru_cache(maxsize=None)
def _addresses() -> dict[str, int]:
    link = ctypes.POINTER(_LinkMap)()
    _dl.dlinfo(ctypes.c_void_p(libpaddle()._handle), _RTLD_DI_LINKMAP, ctypes.byref(link))
    entries = (tuple(link.contents.dynamic[index]) for index in itertools.count())
    dynamic = dict(itertools.takewhile(lambda entry: entry[0], entries))
    if _DT_JMPREL not in dynamic or dynamic.get(_DT_FLAGS, 0) & _DF_BIND_NOW:
        raise Unavailable("this Paddle is linked so that its calls cannot be redirected")
    texts = ctypes.string_at(dynamic[_DT_STRTAB], dynamic[_DT_STRSZ]).decode("latin-1")
    symbols = ctypes.cast(dynamic[_DT_SYMTAB], ctypes.POINTER(ctypes.c_uint32))
    relocations = ctypes.string_at(dynamic[_DT_JMPREL], dynamic[_DT_PLTRELSZ])
    base, found = link.contents.base, {}
    for offset, kind, symbol in struct.iter_unpack("QII8x", relocations):
        if kind == _R_JUMP_SLOT:
            start = symbols[symbol * _SYMBOL_WORDS]
            found[texts[start : texts.index("\0", start)]] = base + offset
    return found
