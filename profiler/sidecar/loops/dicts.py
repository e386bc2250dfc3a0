"""Reads the job's dicts, and through them its globals and its objects' attributes."""

from __future__ import annotations

from array import array

from profiler.sidecar.loops import layouts
from profiler.sidecar.loops.layouts import VERSION, WORD
from profiler.sidecar.loops.memory import word_at
from profiler.sidecar.loops.objects import Objects

_MOST_NAMES = 2000  # searched in one namespace
_MOST_REMEMBERED = 50_000


class Dicts:
    """Goes through entries in order, since the job's strings hash differently from ours."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._memory = objects.memory
        self._key_texts: dict[int, str] = {}

    def entries(self, address: int, limit: int) -> tuple[array[int], array[int]]:
        """The first keys and their values, oldest first. A deleted entry's value is 0."""
        keys, values = self._memory.words(address + layouts.DICT_KEYS, 2)
        return self._entries(keys, values, limit)

    def index(self, address: int, key: int, limit: int) -> int | None:
        """Where a key object is among the first entries."""
        keys, _ = self.entries(address, limit)
        offset = keys.tobytes().find(array("q", [key]).tobytes())  # much faster than `index`
        return offset // WORD if offset >= 0 and offset % WORD == 0 else None

    def lookup(self, address: int, name: str) -> int:
        """The value under a name, or 0."""
        if not address or not self._objects.type_of(address).flags & layouts.IS_DICT:
            return 0
        return self._find(name, *self.entries(address, _MOST_NAMES))

    def attribute(self, address: int, name: str) -> int:
        """An attribute that the object itself stores, or 0: a property cannot be read."""
        kind = self._objects.type_of(address)
        if VERSION >= (3, 11) and kind.flags & layouts.HAS_MANAGED_DICT:
            own_dict, values = self._managed(address, kind.flags)
            if not values:
                return self.lookup(own_dict, name)
            keys = self._memory.word(kind.address + layouts.TYPE_SHARED_KEYS)
            return self._find(name, *self._entries(keys, values, _MOST_NAMES))
        if kind.dict_offset > 0:
            return self.lookup(self._memory.word(address + kind.dict_offset), name)
        return 0

    def _managed(self, address: int, flags: int) -> tuple[int, int]:
        """An instance has either a dict or bare values, whose keys are its class's."""
        pointer = self._memory.word(address + layouts.MANAGED_DICT)
        if VERSION == (3, 11):
            return pointer, self._memory.word(address + layouts.MANAGED_VALUES)
        if VERSION == (3, 12):
            return (0, pointer + 1) if pointer & 1 else (pointer, 0)
        inline = not pointer and flags & layouts.HAS_INLINE_VALUES
        return pointer, address + layouts.BODY if inline else 0

    def _entries(self, keys: int, values: int, limit: int) -> tuple[array[int], array[int]]:
        header = self._memory.read(keys, layouts.KEYS_INDICES)
        count = min(word_at(header, layouts.KEYS_COUNT), limit)
        if VERSION >= (3, 11):
            index_bytes, only_strings = 1 << header[9], header[10]
            width = 2 if only_strings else 3  # others store a hash first
        else:
            size, width = word_at(header, WORD), 3
            index_bytes = size * (1 if size <= 0xFF else 2 if size <= 0xFFFF else 4)
        table = self._memory.words(keys + layouts.KEYS_INDICES + index_bytes, count * width)
        if values:
            found = self._memory.words(values + layouts.SPLIT_VALUES, count)
        else:
            found = table[width - 1 :: width]
        return table[width - 2 :: width], found

    def _find(self, name: str, keys: array[int], values: array[int]) -> int:
        if len(self._key_texts) > _MOST_REMEMBERED:
            self._key_texts.clear()
        for key, value in zip(keys, values):
            # A remembered text only rules keys out, because its address may have been reused.
            if value and self._key_texts.get(key, name) == name and self._key_text(key) == name:
                return value
        return 0

    def _key_text(self, key: int) -> str:
        is_text = self._objects.type_of(key).builtin_name == "str"
        self._key_texts[key] = self._objects.text(key) if is_text else ""
        return self._key_texts[key]
