"""Reads the job's types, numbers and strings."""

from __future__ import annotations

from array import array
from typing import NamedTuple

from profiler.sidecar.loops import layouts
from profiler.sidecar.loops.layouts import BODY, VERSION, WORD
from profiler.sidecar.loops.memory import Memory, require, word_at

_MOST_REFERENCES = 1 << 32  # an immortal object has one less; freed memory has 0 or a pointer
_BUILTIN_MODULES = ("", "collections", "_collections", "itertools")
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}
_COMPACT, _ASCII = 1 << 5, 1 << 6
_DIGIT_BITS = 30


class Type(NamedTuple):
    address: int
    name: str  # without its module
    builtin: bool
    flags: int
    is_iterator: bool
    dict_offset: int

    @property
    def builtin_name(self) -> str | None:
        """The name to decode by: a user's class may be called "zip" too."""
        return self.name if self.builtin else None


class Objects:
    """The job's objects, by address. Reading one that is not alive raises `Torn`."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._static_types: dict[int, Type] = {}  # the address of any other type may be reused

    def type_of(self, address: int) -> Type:
        references, type_address = self.memory.words(address, 2)
        require(0 < references < _MOST_REFERENCES)
        return self._static_types.get(type_address) or self._read_type(type_address)

    def fields(self, address: int, count: int) -> array[int]:
        """The first words after the header that all objects share."""
        return self.memory.words(address + BODY, count)

    def integer(self, address: int) -> int | None:
        """The value of an int, unless it is too large to count anything."""
        size, digits = self.fields(address, 2)
        if VERSION >= (3, 12):
            size = (size >> 3) * (1 - (size & 3))
        if abs(size) > 1:
            return None
        return size * (digits & ((1 << _DIGIT_BITS) - 1))

    def text(self, address: int) -> str:
        require(self.type_of(address).builtin_name == "str")
        length, _, state = self.fields(address, 3)
        width = (state >> 2) & 7
        require(state & _COMPACT and width in _ENCODINGS)
        start = layouts.ASCII_TEXT if state & _ASCII else layouts.WIDE_TEXT
        data = self.memory.read(address + start, length * width)
        return data.decode(_ENCODINGS[width], "replace")

    def data(self, address: int) -> bytes:
        return self.memory.read(address + layouts.BYTES_DATA, self.memory.word(address + BODY))

    def _read_type(self, address: int) -> Type:
        data = self.memory.read(address, layouts.TYPE_DICT_OFFSET + WORD)
        metatype = word_at(data, WORD)
        if metatype not in self._static_types:
            require(self.memory.word(metatype + layouts.TYPE_FLAGS) & layouts.IS_TYPE)
        module, _, name = self.memory.c_string(word_at(data, layouts.TYPE_NAME)).rpartition(".")
        require(name and name.isprintable())
        flags = word_at(data, layouts.TYPE_FLAGS)
        static = not flags & layouts.IS_ON_HEAP
        found = Type(
            address,
            name,
            builtin=(static or bool(flags & layouts.IS_IMMUTABLE)) and module in _BUILTIN_MODULES,
            flags=flags,
            is_iterator=bool(word_at(data, layouts.TYPE_NEXT)),
            dict_offset=word_at(data, layouts.TYPE_DICT_OFFSET),
        )
        if static:
            self._static_types[address] = found
        return found
