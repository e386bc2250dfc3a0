"""Prints each hazard once, and counts how often it comes back."""

from __future__ import annotations

import threading
from typing import Callable, NamedTuple

from paddle_compile_hooks.record.user_sites import CallSite, user_site
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.shared.records import Hazard

# A job that makes up new names for ever must not fill the disk or the terminal.
MOST_HAZARDS_OF_A_RULE = 20


class Alert(NamedTuple):
    """What a check has found. Those of one rule and subject are one hazard."""

    rule: str
    subject: str
    title: str
    evidence: str
    advice: str
    culprit: CallSite | None = None  # the line that built the op


class Reporter:
    """Takes alerts from any thread."""

    def __init__(self, emit: Callable[[Hazard], None]) -> None:
        self._emit = emit
        self._hazards: dict[str, dict[str, Hazard]] = {}  # by rule and subject
        self._emitted_counts: dict[str, int] = {}
        self._lock = threading.RLock()

    def report(self, alert: Alert, count: int = 0, fed_at: CallSite | None = None) -> None:
        """Adds one to the hazard's count, or raises it to `count`.

        `fed_at` is the line that led to it, where that is not the line that runs now.
        """
        rule, subject, title, evidence, advice, culprit = alert
        with self._lock:
            known = self._hazards.setdefault(rule, {})
            if self.is_new(rule, subject):
                key, site = f"{rule}:{subject}", fed_at or user_site()
                known[subject] = Hazard(key, rule, title, evidence, advice, 0, culprit, site)
                _announce(known[subject])
            if subject in known:
                total = max(known[subject].count, count or known[subject].count + 1)
                hazard = known[subject] = known[subject]._replace(count=total)
                if total >= 2 * self._emitted_counts.get(hazard.key, 0):
                    self._write(hazard)

    def is_new(self, rule: str, subject: str) -> bool:
        """Tells whether this would be announced: it is neither known nor one too many."""
        known = self._hazards.get(rule, {})
        return subject not in known and len(known) < MOST_HAZARDS_OF_A_RULE

    def has_reported(self, rule: str, ending: str = "") -> bool:
        """Tells whether the rule has a hazard whose subject ends so."""
        with self._lock:
            return any(subject.endswith(ending) for subject in self._hazards.get(rule, {}))

    def flush(self) -> None:
        """Emits the counts as they stand."""
        with self._lock:
            for known in self._hazards.values():
                for hazard in known.values():
                    if hazard.count != self._emitted_counts.get(hazard.key):
                        self._write(hazard)

    def _write(self, hazard: Hazard) -> None:
        self._emitted_counts[hazard.key] = hazard.count
        self._emit(hazard)


def counted(number: int, noun: str) -> str:
    """Returns `1 sample` or `1,024 samples`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def say(text: str) -> None:
    """Prints text that holds the user's names, with their control codes made harmless."""
    faults.say("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text))


def _announce(hazard: Hazard) -> None:
    lines = [f"hazard {hazard.rule}: {hazard.title}.", hazard.evidence]
    if hazard.culprit:
        lines.append("Built at {}:{} in {}".format(*hazard.culprit))
    if hazard.user_site and hazard.user_site != hazard.culprit:
        lines.append("Reached from {}:{} in {}".format(*hazard.user_site))
    say("\n    ".join([*lines, hazard.advice]))
