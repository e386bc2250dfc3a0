"""Reads glog's time stamps."""

from __future__ import annotations

from typing import Match

_DAYS_BEFORE_MONTH = (0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334)


def clock(stamp: Match[str]) -> tuple[str, float]:
    time = stamp["time"]
    return stamp["date"], int(time[:2]) * 3600 + int(time[3:5]) * 60 + float(time[6:])


def seconds_between(before: tuple[str, float], after: tuple[str, float]) -> float:
    """A stamp has no year. Time that runs backwards, as where two logs were joined, counts as 0."""
    days = 0
    if before[0] != after[0]:
        days = (_day_of_year(after[0]) - _day_of_year(before[0])) % 365
        days += before[0] == "0229"  # which has the same number as 1 March
    return max(days * 86400 + after[1] - before[1], 0.0) if days < 180 else 0.0


def _day_of_year(date: str) -> int:
    return _DAYS_BEFORE_MONTH[(int(date[:2]) - 1) % 12] + int(date[2:])
