"""Finds the entries of a library's global offset table, through which Paddle calls functions.

Writing another address there redirects those calls. A call through a vtable has no such slot.
"""

from __future__ import annotations

import collections
import ctypes
import functools
import os
import re

from paddle_compile_hooks.runtime import system
from paddle_compile_hooks.runtime.cpp import library
from paddle_compile_hooks.runtime.cpp.library import Unavailable
from paddle_compile_hooks.shared import capabilities

_MAX_FOUND = 10_000
_MAX_NAME_LENGTH = 8192
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")


class _Found(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("address", ctypes.c_size_t))


_addresses: dict[ctypes.CDLL, dict[str, int]] = collections.defaultdict(dict)  # those found so far


class Slot:
    """One entry of the table. Its `value` is the address that the function's callers reach."""

    def __init__(self, address: int, is_read_only: bool) -> None:
        self._is_read_only = is_read_only
        self._entry = ctypes.c_void_p.from_address(address)

    @property
    def value(self) -> int | None:
        return self._entry.value

    @value.setter
    def value(self, function: int) -> None:
        self._protect(is_writable=True)
        self._entry.value = function
        self._protect(is_writable=False)

    def _protect(self, is_writable: bool) -> None:
        try:
            if self._is_read_only:
                system.protect_page(ctypes.addressof(self._entry), is_writable)
        except OSError as error:
            cause = error.strerror
            raise Unavailable(f"this Paddle's calls cannot be redirected: {cause}") from None


@functools.lru_cache(maxsize=None)
def libpaddle() -> ctypes.CDLL:
    return ctypes.CDLL(capabilities.module("paddle.base.libpaddle").__file__)


def names_with(part: str) -> list[str]:
    """Returns the mangled names that have a slot, and hold that text."""
    return _find(libpaddle(), "", part)


def overloads_of(function: str) -> list[str]:
    """Returns the mangled names under which a function like `pir::ReadModule` has a slot."""
    path = "".join(f"{len(part)}{part}" for part in function.split("::"))
    return [*_find(libpaddle(), f"_ZN{path}E"), *_find(libpaddle(), f"_ZNK{path}E")]


def parameters_of(name: str) -> str | None:
    """Returns a mangled name's parameters without namespaces, as in `Program*, string const&`."""
    buffer = ctypes.create_string_buffer(_MAX_NAME_LENGTH)
    library.load().timing_demangle(name.encode(), buffer, ctypes.c_size_t(len(buffer)))
    text = buffer.value.decode()
    while _TEMPLATE_ARGUMENTS.search(text):
        text = _TEMPLATE_ARGUMENTS.sub("", text)
    found = re.fullmatch(r"[^(]*\((.*)\)( const)?", text)
    return found and re.sub(r"\w+::", "", found[1]).replace("basic_string", "string")


def address_of(name: str) -> int:
    """Returns where the loader finds a function for Paddle."""
    function = system.find_symbol(name, libpaddle()._handle)
    if not function:
        raise Unavailable(f"this Paddle has no {name}")
    return function


@functools.lru_cache(maxsize=None)
def slot(place: str) -> Slot:
    """Returns the slot of `name` in libpaddle, or of `library:name` in one that it has loaded."""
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
    """Returns the names of a library's slots with that start and part, and notes the addresses."""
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
    """Returns the parts of a library that cannot be written, as its table after `-z relro`."""
    return system.read_only_pages(next(iter(_addresses[owner].values())))
