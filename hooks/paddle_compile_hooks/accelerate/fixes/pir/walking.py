"""Reads the ops at the ends of a block. `block.ops` makes a Python object of every op in it."""

from __future__ import annotations

import contextlib
import itertools
import sys
from typing import Any, Iterator

from paddle_compile_hooks.runtime import faults

_cursor_works: bool | None = None


def forwards(block: Any) -> Iterator[Any]:
    """The block's ops, from the first."""
    if not _can_walk(block):
        yield from block.ops
        return
    cursor = _cursor(block, block.front())
    for _ in range(len(block)):
        yield cursor.next()


def backwards(block: Any, before: Any = None) -> Iterator[Any]:
    """The block's ops in reverse, from the last or from the one ahead of `before`."""
    if not _can_walk(block):
        yield from reversed(list(itertools.takewhile(lambda op: op is not before, block.ops)))
        return
    cursor, first, op = _cursor(block, before), block.front(), before
    while op is not first:
        op = cursor.prev()
        yield op


def _can_walk(block: Any) -> bool:
    """Tries the cursor once, on a block of the job's own: a block made for it would use up op ids.

    With two ops, no step leaves the block, whether it reads before it moves or after.
    """
    global _cursor_works
    if len(block) < 2:
        return False
    if _cursor_works is None:
        _cursor_works = False
        with contextlib.suppress(Exception):
            first = block.front()
            cursor = _cursor(block, first)
            steps_match = cursor.next() is first and cursor.prev() is first
            _cursor_works = steps_match and _cursor(block, None).prev() is block.back()
        if not _cursor_works:
            faults.say("this Paddle's cursor steps otherwise, so the fixes still list whole blocks")
    return _cursor_works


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

    def __getitem__(self, index: int | slice) -> Any:
        place = range(self._length)[index]
        if isinstance(place, range):
            return [self[each] for each in place]
        depth = self._length - place
        self._read += itertools.islice(self._unread, max(0, depth - len(self._read)))
        return self._read[depth - 1]
