"""Finds the entries of a library's global offset table, through which Paddle calls functions.

Writing another address there redirects those calls. A call through a vtable has no such slot.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import mmap
import os
import struct
from typing import Iterable, Sequence

from paddle_compile_hooks.cpp.library import Unavailable
from paddle_compile_hooks.shared import capabilities

_RTLD_DI_LINKMAP = 2
_DT_PLTRELSZ, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_JMPREL = 2, 5, 6, 10, 23
_R_JUMP_SLOT = 7
_SYMBOL_WORDS = 6  # of 32 bits; the first is where its name begins

_libc, _dl = ctypes.CDLL(None, use_errno=True), ctypes.CDLL("libdl.so.2")
_libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
_dl.dlsym.restype, _dl.dlsym.argtypes = ctypes.c_void_p, (ctypes.c_void_p, ctypes.c_char_p)


class _LinkMap(ctypes.Structure):
    _fields_ = (
        ("base", ctypes.c_uint64),
        ("name", ctypes.c_char_p),
        ("dynamic", ctypes.POINTER(ctypes.c_uint64 * 2)),
    )


class Slot:
    """One entry of the table. Its `value` is the address that the function's callers reach."""

    def __init__(self, address: int, is_read_only: bool) -> None:
        self._is_read_only = is_read_only
        self._entry = ctypes.c_void_p.from_address(address)
        self._page = address - address % mmap.PAGESIZE

    @property
    def value(self) -> int | None:
        return self._entry.value

    @value.setter
    def value(self, function: int) -> None:
        if self._is_read_only:
            self._protect(mmap.PROT_READ | mmap.PROT_WRITE)
        self._entry.value = function
        if self._is_read_only:
            self._protect(mmap.PROT_READ)

    def _protect(self, protection: int) -> None:
        if _libc.mprotect(self._page, mmap.PAGESIZE, protection):
            cause = os.strerror(ctypes.get_errno())
            raise Unavailable(f"this Paddle's calls cannot be redirected: {cause}")


@functools.lru_cache(maxsize=None)
def libpaddle() -> ctypes.CDLL:
    return ctypes.CDLL(capabilities.module("paddle.base.libpaddle").__file__)


def names() -> Iterable[str]:
    """The mangled names of the functions that have a slot."""
    return _addresses(libpaddle()).keys()


def overloads_of(functions: Sequence[str]) -> list[list[str]]:
    """For each name such as `pir::ReadModule`, the mangled names under which it has a slot."""
    paths = ["".join(f"{len(part)}{part}" for part in name.split("::")) for name in functions]
    starts = [(f"_ZN{path}E", f"_ZNK{path}E") for path in paths]
    any_start = tuple(itertools.chain(*starts))
    found = [name for name in names() if name.startswith(any_start)]
    return [[name for name in found if name.startswith(start)] for start in starts]


def address_of(name: str) -> int:
    """Where the loader finds a function for Paddle."""
    symbol = name.encode()
    function: int = _dl.dlsym(None, symbol) or _dl.dlsym(libpaddle()._handle, symbol)
    if not function:
        raise Unavailable(f"this Paddle has no {name}")
    return function


@functools.lru_cache(maxsize=None)
def slot(place: str) -> Slot:
    """The slot of `name` in libpaddle, or of `library:name` in a library that it has loaded."""
    file, _, name = place.rpartition(":")
    library = _loaded(file) if file else libpaddle()
    address = _addresses(library).get(name)
    if address is None:
        raise Unavailable(f"this Paddle does not call {name} through a slot")
    entry = Slot(address, any(address in pages for pages in _read_only_pages(library)))
    entry.value = address_of(name)  # it is bound lazily, and the loader would undo a redirection
    return entry


@functools.lru_cache(maxsize=None)
def _loaded(file: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(file, os.RTLD_NOLOAD)
    except OSError:
        raise Unavailable(f"this Paddle has no {file}") from None


@functools.lru_cache(maxsize=None)
def _addresses(library: ctypes.CDLL) -> dict[str, int]:
    link = ctypes.POINTER(_LinkMap)()
    _dl.dlinfo(ctypes.c_void_p(library._handle), _RTLD_DI_LINKMAP, ctypes.byref(link))
    entries = (tuple(link.contents.dynamic[index]) for index in itertools.count())
    dynamic = dict(itertools.takewhile(lambda entry: entry[0], entries))
    if _DT_JMPREL not in dynamic:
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


@functools.lru_cache(maxsize=None)
def _read_only_pages(library: ctypes.CDLL) -> list[range]:
    """The parts of the table that the loader has sealed, as it does after `-z now -z relro`.

    The kernel is asked, since a library's own flags can say so in several ways.
    """
    first, last = min(_addresses(library).values()), max(_addresses(library).values())
    with open("/proc/self/maps", "rb") as maps:
        rows = [line.split(maxsplit=2) for line in maps]
    sealed = (row[0].split(b"-") for row in rows if b"w" not in row[1])
    ranges = (range(int(start, 16), int(end, 16)) for start, end in sealed)
    return [pages for pages in ranges if pages.start <= last and first < pages.stop]
