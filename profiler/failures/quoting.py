"""Makes a piece of a job's output fit to be quoted."""

from __future__ import annotations

import re
import unicodedata
from typing import Match

from paddle_compile_hooks.shared.masking import masked, masked_arguments

QUOTED_CHARS = 500

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# As Paddle's launcher and `subprocess` print a command.
_COMMAND = re.compile(r"""(\bcmd |\bCommand '|_args: )(\[['"].*?(?:['"]\]|$))""")


def shortened(message: str) -> str:
    return message if len(message) <= QUOTED_CHARS else f"{message[:QUOTED_CHARS]}…"


def quotable(text: str) -> str:
    """The text on one line, and without its secrets."""
    text = " ".join(_CONTROL.sub(" ", unicodedata.normalize("NFC", text)).split())
    return masked(_COMMAND.sub(_masked_command, text))


def _masked_command(found: Match[str]) -> str:
    words = (word[2] for word in re.finditer(r"""(['"])(.*?)\1""", found[2]))
    return f"{found[1]}{masked_arguments(words)}"
