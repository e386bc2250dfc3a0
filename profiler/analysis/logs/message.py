"""Finds where an error message ends, and what it says."""

from __future__ import annotations

import re
from typing import NamedTuple

from profiler.analysis.logs.frames import native_file

_LOCATION = re.compile(r"\(?\bat\s[\[(]?([^\s\[\]()]{1,300}\.(?:cc|cu|cpp|h|hpp)):(\d{1,7})[\])]")
_HINT = re.compile(r"\[Hint: ?")
_LINE_END = re.compile(r"\n|```|\*\*\*|-{4}|[\u3000-\u9fff\uff00-\uffef]")
_HEADING = re.compile(r"(?:\s|-{4,})*(?:Error: )?")


class Message(NamedTuple):
    text: str
    hint: str
    location: tuple[str, int] | None


def parse_message(raw: str) -> Message:
    """A message ends at the C++ line that raised it. Without one, it ends with its first line."""
    place = _LOCATION.search(raw)
    body = raw[: place.start()] if place else _LINE_END.split(raw, maxsplit=1)[0]
    text, *hints = _HINT.split(_HEADING.sub("", body, count=1), maxsplit=1)
    return Message(
        _one_line(text).rstrip(","),
        _one_line("".join(hints)).rstrip("]"),
        (native_file(place[1]), int(place[2])) if place else None,
    )


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
