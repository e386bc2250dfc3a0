"""How the benchmarks print a figure that differs from run to run."""

from __future__ import annotations

from typing import Iterable


def from_to(values: Iterable[float], unit: str, digits: int = 1) -> str:
    """Such as "1.2 to 1.5 s", or "1.2 s" where both ends read the same."""
    ordered = sorted(values)
    low, high = (f"{end:,.{digits}f}" for end in (ordered[0], ordered[-1]))
    return f"{low}{unit}" if low == high else f"{low} to {high}{unit}"
