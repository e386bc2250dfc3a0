"""What the cache did for a predictor, in the words that the capture and the reports hold."""

from __future__ import annotations

HIT, OFF = "hit", "off"

_MISS, _NOT_STORED = "miss: ", "; not stored: "


def miss(cause: str, refusal: str | None = None) -> str:
    """Paddle optimised the predictor, and the cache stored it unless there is a refusal."""
    return f"{_MISS}{cause}{_NOT_STORED + refusal if refusal else ''}"


def declined(reason: str) -> str:
    """Paddle optimised the predictor, and the cache did not try to store it."""
    return f"declined: {reason}"


def is_stored(outcome: str) -> bool:
    """Whether the predictor was a miss that left an entry."""
    return outcome.startswith(_MISS) and _NOT_STORED not in outcome
