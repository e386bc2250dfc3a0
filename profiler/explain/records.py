"""Cuts a log into records.

Pasting loses line ends and squeezes spaces, so a record runs from one mark to the next, wherever
that is.
"""

from __future__ import annotations

from typing import Iterator, Match, NamedTuple

from profiler.explain.marks import MAX_MARK_CHARS, Kind, find_marks

MAX_RECORD_CHARS = 16_000  # a C++ stack is one record

_SCAN_AT_CHARS = 2 * MAX_RECORD_CHARS


class Record(NamedTuple):
    kind: Kind
    mark: Match[str]
    tail: str  # up to the next mark


class Scanner:
    """Yields the same records however the text is cut into pieces."""

    def __init__(self) -> None:
        self._held = ""

    def feed(self, text: str) -> Iterator[Record]:
        self._held += text
        if len(self._held) >= _SCAN_AT_CHARS:
            # A record that starts before this has its whole tail, and the mark that ends it.
            yield from self._scan(len(self._held) - MAX_RECORD_CHARS - 2 * MAX_MARK_CHARS)

    def finish(self) -> Iterator[Record]:
        return self._scan(len(self._held))

    def _scan(self, limit: int) -> Iterator[Record]:
        text = self._held
        marks = find_marks(text)
        ends = [mark.start() for _, mark in marks[1:]] + [len(text)]
        resume = limit
        for (kind, mark), end in zip(marks, ends):
            if mark.start() >= limit:
                break
            start = mark.end()
            resume = max(limit, start)
            yield Record(kind, mark, text[start : min(end, start + MAX_RECORD_CHARS)])
        self._held = text[resume:]
