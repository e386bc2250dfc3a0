"""Finds where an error message ends, and what it says."""

from __future__ import annotations

import re
import unicodedata
from typing import Match, NamedTuple

from paddle_compile_hooks.shared.masking import masked, masked_arguments
from profiler.explain.frames import native_file

QUOTED_CHARS = 500

_LOCATION = re.compile(r"\(?\bat\s[\[(]?([^\s\[\]()]{1,300}\.(?:cc|cu|cpp|h|hpp)):(\d{1,7})[\])]")
_HINT = re.compile(r"\[Hint: ?")
_LINE_END = re.compile(r"\n|```|\*\*\*|-{4}")
_CHINESE = re.compile(r"[\u3000-\u9fff\uff00-\uffef]")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# As Paddle's launcher and `subprocess` print a command.
_COMMAND = re.compile(r"""(\bcmd |\bCommand '|_args: )(\[['"].*?(?:['"]\]|$))""")
_HEADING = re.compile(r"(?:\s|-{4,})*(?:Error: )?")


class Message(NamedTuple):
    text: str
    hint: str
    location: tuple[str, int] | None


def parse_message(raw: str) -> Message:
    """A message ends at the C++ line that raised it. Without one, it ends with its first line."""
    place = _LOCATION.search(raw)
    body = raw[: place.start()] if place else _first_line(raw)
    text, *hints = _HINT.split(_HEADING.sub("", body, count=1), maxsplit=1)
    return Message(
        one_line(text).rstrip(","),
        one_line("".join(hints)).rstrip("]"),
        (native_file(place[1]), int(place[2])) if place else None,
    )


def is_whole(raw: str) -> bool:
    return bool(_LOCATION.search(raw))


def shortened(message: str) -> str:
    return message if len(message) <= QUOTED_CHARS else f"{message[:QUOTED_CHARS]}…"


def _first_line(raw: str) -> str:
    """In a paste that has lost its line ends, Chinese is the reporter's own words."""
    end = _LINE_END.search(raw) or _CHINESE.search(raw)
    return raw[: end.start()] if end else raw


def one_line(text: str) -> str:
    """The text as it may be quoted: on one line, and without its secrets."""
    text = " ".join(_CONTROL.sub(" ", unicodedata.normalize("NFC", text)).split())
    return masked(_COMMAND.sub(_masked_command, text))


def _masked_command(found: Match[str]) -> str:
    words = (word[2] for word in re.finditer(r"""(['"])(.*?)\1""", found[2]))
    return f"{found[1]}{masked_arguments(words)}"
