"""Reads time stamps."""

from __future__ import annotations

import re
from typing import Match

_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
# A date near the start of a line, or a time with no date at its very start.
STAMP = re.compile(
    rf"(?:.{{0,40}}?(?<!\d)(?P<year>20\d\d[-/.]?)?(?P<month>[01]\d|{_MONTHS})(?P<joint>[-/. ]?)"
    r"(?P<day>[ 0-3]\d)(?:/20\d\d)?[ T_-]{1,8}|\[?)(?P<time>\d\d:\d\d:\d\d(?:[.,]\d{1,9})?)"
)
_DAYS_BEFORE_MONTH = (0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334)


def clock(stamp: Match[str]) -> tuple[str, float]:
    """The date as MMDD, and the seconds since midnight."""
    time, month = stamp["time"].replace(",", "."), stamp["month"] or "01"
    if not month.isdigit():
        month = f"{_MONTHS.index(month) // 4 + 1:02}"
    date = month + (stamp["day"] or "01").replace(" ", "0")
    return date, int(time[:2]) * 3600 + int(time[3:5]) * 60 + float(time[6:])


def seconds_between(before: tuple[str, float], after: tuple[str, float]) -> float:
    """The time between two stamps, which have no year. It is 0 where the time runs backwards."""
    days = 0
    if before[0] != after[0]:
        days = (_day_of_year(after[0]) - _day_of_year(before[0])) % 365
        days += before[0] == "0229"  # which has the same number as 1 March
    return max(days * 86400 + after[1] - before[1], 0.0) if days < 180 else 0.0


def _day_of_year(date: str) -> int:
    return _DAYS_BEFORE_MONTH[(int(date[:2]) - 1) % 12] + int(date[2:])
