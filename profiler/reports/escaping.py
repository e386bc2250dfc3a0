"""Makes the user's names safe to write, whatever they hold."""

from __future__ import annotations

import re

# What XML forbids, what UTF-8 cannot encode, and what would end a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def one_line(text: str) -> str:
    """The text on one line, with control characters spelled as Python spells them."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)
