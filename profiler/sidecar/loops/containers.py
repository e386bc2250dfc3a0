"""Reads how large the job's containers are, and what they hold."""

from __future__ import annotations

import hashlib

from profiler.sidecar.loops import layouts
from profiler.sidecar.loops.dicts import Dicts
from profiler.sidecar.loops.layouts import BODY, WORD
from profiler.sidecar.loops.memory import require
from profiler.sidecar.loops.model import UNKNOWN, Item, Progress, most_telling
from profiler.sidecar.loops.objects import Objects

LONGEST = 1 << 31  # a larger size is some pointer, in memory that was reused
_SEQUENCE = layouts.IS_LIST | layouts.IS_TUPLE
_ENTRIES_TRIED = 64  # in search of one that is in use
_DELETED = -1  # as the hash of a set's entry


def digest_of(text: str) -> str:
    """What stands for a string. A short one can be guessed from it, so the writer adds a salt."""
    return hashlib.sha1(text.encode("utf-8", "replace")).hexdigest()[:8]


class Containers:
    def __init__(self, objects: Objects, dicts: Dicts) -> None:
        self._objects = objects
        self._memory = objects.memory
        self._dicts = dicts

    def is_sequence(self, address: int) -> bool:
        return bool(self._objects.type_of(address).flags & _SEQUENCE)

    def element(self, sequence: int, index: int) -> tuple[int, int]:
        """The length of a list or tuple, and the element at an index, or 0 if there is none."""
        flags = self._objects.type_of(sequence).flags
        length, items = self._objects.fields(sequence, 2)
        require(flags & _SEQUENCE and 0 <= length < LONGEST)
        if flags & layouts.IS_TUPLE:
            items = sequence + layouts.ITEMS
        return length, self._memory.word(items + index * WORD) if 0 <= index < length else 0

    def item(self, address: int, depth: int = 2) -> Item | None:
        """Describes an object, or a list or tuple by its first element."""
        if not address:
            return None
        kind = self._objects.type_of(address)
        if kind.builtin_name == "str":
            return Item(kind.name, kind.builtin, digest_of(self._objects.text(address)))
        first = self.element(address, 0)[1] if kind.flags & _SEQUENCE and depth else 0
        return self.item(first, depth - 1) or Item(kind.name, kind.builtin)

    def measure(self, address: int) -> Progress:
        """The size of a container and one of its items. Anything else is `UNKNOWN`."""
        kind = self._objects.type_of(address)
        if kind.flags & _SEQUENCE:
            length, first = self.element(address, 0)
            members = [first]
        elif kind.flags & layouts.IS_DICT:
            length = self._memory.word(address + BODY)
            entries = zip(*self._dicts.entries(address, _ENTRIES_TRIED))
            members = next(([key, value] for key, value in entries if value), [])
        elif kind.builtin_name in ("set", "frozenset"):
            _, length, mask, table = self._objects.fields(address, 4)
            words = self._memory.words(table, 2 * min(mask + 1, _ENTRIES_TRIED))
            entries = zip(words[::2], words[1::2])
            members = [key for key, hashed in entries if key and hashed != _DELETED][:1]
        elif kind.builtin_name == "deque":
            length, block, _, index = self._objects.fields(address, 4)
            members = [self._memory.word(block + (1 + index) * WORD)] if length else []
        else:
            return UNKNOWN
        require(0 <= length < LONGEST)
        return Progress(length, None, most_telling([self.item(member) for member in members]))
