"""Prints each hazard once, and counts how often it comes back."""

from __future__ import annotations

import threading
from typing import Callable, NamedTuple

from paddle_compile_hooks.record import user_sites
from paddle_compile_hooks.record.user_sites import CallSite
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.shared import records

Emit = Callable[[records.Hazard], None]

# A job that makes up new names for ever must not fill the disk or the terminal.
MOST_HAZARDS_OF_A_RULE = 20


class Alert(NamedTuple):
    """`culprit` built the op. `user_site` ran it, and is by default the line that runs now."""

    title: str
    evidence: str
    advice: str
    culprit: CallSite | None
    user_site: CallSite | None = None


def counted(number: int, noun: str) -> str:
    """`1 sample`, `1,024 samples`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Reporter:
    """Takes hazards from any thread."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._records: dict[str, dict[str, records.Hazard]] = {}
        self._emitted_counts: dict[str, int] = {}
        self._lock = threading.RLock()
        self._closed = False

    def report(
        self, rule: str, subject: str, describe: Callable[[], Alert], count: int | None = None
    ) -> None:
        """Adds one to the hazard's count, or raises it to `count`. Describes it only once."""
        with self._lock:
            known = self._records.setdefault(rule, {})
            record = known.get(subject)
            if self._closed or (record is None and not self.would_announce(rule, subject)):
                return
            if record is None:
                title, evidence, advice, culprit, user_site = describe()
                sites = culprit, user_site or user_sites.user_site()
                record = records.Hazard(
                    f"{rule}:{subject}", rule, title, evidence, advice, 0, *sites
                )
                _announce(record)
            total = record.count + 1 if count is None else max(record.count, count)
            record = known[subject] = record._replace(count=total)
            if total >= 2 * self._emitted_counts.get(record.key, 0):
                self._write(record)

    def would_announce(self, rule: str, subject: str) -> bool:
        """Whether this would be a new hazard, and not one more of a known one or one too many."""
        known = self._records.get(rule, {})
        return subject not in known and len(known) < MOST_HAZARDS_OF_A_RULE

    def has_reported(self, rule: str, ending: str = "") -> bool:
        """Whether the rule has a hazard whose subject ends so."""
        with self._lock:
            return any(subject.endswith(ending) for subject in self._records.get(rule, {}))

    def close(self) -> None:
        self._closed = True
        self.flush()

    def flush(self) -> None:
        """Emits the counts as they stand."""
        with self._lock:
            for known in self._records.values():
                for record in known.values():
                    if record.count != self._emitted_counts.get(record.key):
                        self._write(record)

    def _write(self, record: records.Hazard) -> None:
        self._emitted_counts[record.key] = record.count
        self._emit(record)


def say(text: str) -> None:
    """Prints text that holds the user's names, with their control codes made harmless."""
    faults.say("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text))


def _announce(record: records.Hazard) -> None:
    lines = [f"hazard {record.rule}: {record.title}.", record.evidence]
    if record.culprit:
        lines.append("Built at {}:{} in {}".format(*record.culprit))
    if record.user_site and record.user_site != record.culprit:
        lines.append("Reached from {}:{} in {}".format(*record.user_site))
    say("\n    ".join([*lines, record.advice]))
