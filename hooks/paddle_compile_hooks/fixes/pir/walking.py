"""Reads the ops at the ends of a block. `block.ops` makes a Python object of every op in it."""

from __future__ import annotations

import itertools
import sys
from typing import Any, Iterator


def forwards(block: Any) -> Iterator[Any]:
    """The block's ops, from the first."""
    if not block.empty():
        cursor = _cursor(block, block.front())
        for _ in range(len(block)):
            yield cursor.next()


def backwards(block: Any, before: Any = None) -> Iterator[Any]:
    """The block's ops in reverse, from the last or from the one ahead of `before`."""
    if not block.empty():
        cursor, first, op = _cursor(block, before), block.front(), before
        while op is not first:
            op = cursor.prev()
            yield op


def _cursor(block: Any, before: Any) -> Any:
    """Python can only get one as a copy of the builder's, which leaving the block puts back."""
    pir = sys.modules["paddle.pir"]
    with block:
        if before is not None:
            pir.set_insertion_point(before)
        return pir.get_current_insertion_point()


class OpsFromEnd:
    """Stands in for `block.ops` where only its length and its last items are read, at once."""

    def __init__(self, block: Any) -> None:
        self._length = len(block)
        self._unread = backwards(block)
        self._read: list[Any] = []

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Any:
        depth = self._length - range(self._length)[index]
        self._read += itertools.islice(self._unread, max(0, depth - len(self._read)))
        return self._read[depth - 1]
