"""Keeps the page's data small. `unpack` in static/base.js is the other half."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from itertools import count
from typing import Any, Iterable

# Each holds five bits. One from the second half says that more follow.
_DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_"


def pack(numbers: Iterable[int]) -> str:
    """Whole numbers, none negative, in less than half of the room that JSON takes."""
    return "".join(map(_digits, numbers))


def numbering() -> dict[Any, int]:
    """A dictionary that gives each new key the next number."""
    return defaultdict(count().__next__)


def microseconds(seconds: float) -> int:
    return max(round(seconds * 1e6), 0)


@lru_cache(maxsize=1 << 16)
def _digits(number: int) -> str:
    rest, low = divmod(number, 32)
    return _DIGITS[32 + low] + _digits(rest) if rest else _DIGITS[low]
