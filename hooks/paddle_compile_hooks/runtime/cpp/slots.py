"""Finds the entries of a library's global offset table, through which Paddle calls functions.

Writing another address there redirects those calls. A call through a vtable has no such slot.
"""

from __future__ import annotations

import collections
import ctypes
import functools
import mmap
import os

from paddle_compile_hooks.runtime.cpp import library
from paddle_compile_hooks.runtime.cpp.library import Unavailable
from paddle_compile_hooks.shared import capabilities

_MAX_FOUND = 10_000

_libc, _dl = ctypes.CDLL(None, use_errno=True), ctypes.CDLL("libdl.so.2")
_libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
_dl.dlsym.restype, _dl.dlsym.argtypes = ctypes.c_void_p, (ctypes.c_void_p, ctypes.c_char_p)


class _Found(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("address", ctypes.c_size_t))


_addresses: dict[ctypes.CDLL, dict[str, int]] = collections.defaultdict(dict)  # those found so far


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


def names_with(part: str) -> list[str]:
    """The mangled names that have a slot, and hold that text."""
    return _find(libpaddle(), "", part)


def overloads_of(function: str) -> list[str]:
    """The mangled names under which a function such as `pir::ReadModule` has a slot."""
    path = "".join(f"{len(part)}{part}" for part in function.split("::"))
    return [*_find(libpaddle(), f"_ZN{path}E"), *_find(libpaddle(), f"_ZNK{path}E")]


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
    owner = _loaded(file) if file else libpaddle()
    if name not in _addresses[owner] and name not in _find(owner, name):
        raise Unavailable(f"this Paddle does not call {name} through a slot")
    address = _addresses[owner][name]
    entry = Slot(address, any(address in pages for pages in _read_only_pages(owner)))
    entry.value = address_of(name)  # it is bound lazily, and the loader would undo a redirection
    return entry


@functools.lru_cache(maxsize=None)
def _loaded(file: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(file, os.RTLD_NOLOAD)
    except OSError:
        raise Unavailable(f"this Paddle has no {file}") from None


def _find(owner: ctypes.CDLL, start: str, part: str = "") -> list[str]:
    """The names of a library's slots that have that start and that part. Notes their addresses."""
    handle, found = ctypes.c_void_p(owner._handle), (_Found * _MAX_FOUND)()
    count = library.load().slots_find(handle, start.encode(), part.encode(), found, len(found))
    if count < 0:
        raise Unavailable("this Paddle is linked so that its calls cannot be redirected")
    if count > len(found):
        raise Unavailable(f"this Paddle has {count:,} functions named like {start}{part}")
    addresses = {each.name.decode(): each.address for each in found[:count]}
    _addresses[owner].update(addresses)
    return list(addresses)


@functools.lru_cache(maxsize=None)
def _read_only_pages(owner: ctypes.CDLL) -> list[range]:
    """The parts of a library that cannot be written, as its table after `-z now -z relro`.

    The kernel is asked, since a library's own flags can say so in several ways.
    """
    with open("/proc/self/maps", "rb") as maps:
        rows = [line.split() for line in maps]
    spans = [range(*(int(edge, 16) for edge in row[0].split(b"-"))) for row in rows]
    inside = next(iter(_addresses[owner].values()))
    file = next(row[3:5] for row, pages in zip(rows, spans) if inside in pages)
    return [pages for row, pages in zip(rows, spans) if row[3:5] == file and b"w" not in row[1]]
