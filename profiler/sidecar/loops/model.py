"""What the loop probe reports."""

from __future__ import annotations

from typing import NamedTuple

from profiler.errors import ProfilerError


class UnsupportedInterpreter(ProfilerError):
    """This Python does not lay out its memory as the probe expects."""


class RunningLoop(NamedTuple):
    """A loop that a thread is in. What could not be read is None."""

    file: str  # `co_filename`, as it is
    line: int
    last_line: int
    function: str  # for a comprehension, the function around it
    kind: str  # as in `profiler.capture.model.Loop`
    length: int | None  # its iterations in all, or the size of what it walks
    position: int | None  # the iterations begun so far
    item: str | None  # the items' type, without its module
    name_digest: str | None  # stands for the item where that is a string


class Item(NamedTuple):
    """What one of a loop's items is."""

    type_name: str
    builtin: bool
    digest: str | None = None


class Progress(NamedTuple):
    """How far one loop has come, and through what."""

    length: int | None = None
    position: int | None = None
    item: Item | None = None
    paired_with: tuple[int, int, Item | None] | None = None  # the same of a product's inner loop


UNKNOWN = Progress()


def most_telling(items: list[Item | None]) -> Item | None:
    """Picks the first item of a type that is not built in, or else the first item."""
    return min(filter(None, items), key=lambda item: item.builtin, default=None)
