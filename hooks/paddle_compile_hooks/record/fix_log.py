"""Writes the state of the fixes to the capture."""

from __future__ import annotations

from typing import Iterator

from paddle_compile_hooks.accelerate import comparisons, fixes
from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.shared import records


class FixLog:
    """Looks before each flush: at any time the script may apply a fix, or one may differ."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._written: list[records.Record] = []
        recorder.on_restart.append(self._start)
        self._start()

    def _start(self) -> None:
        self._written = []
        self._recorder.journal.before_flush.append(self._write_news)

    def _write_news(self) -> None:
        state = list(_state())
        if state != self._written:
            for record in state:
                if record not in self._written:
                    self._recorder.emit(record)
            self._written = state


def _state() -> Iterator[records.Record]:
    for name, reason in fixes.refused().items():
        yield records.FixRefused(name, reason)
    for name in fixes.applied():
        yield records.Fix(name)
        counts = comparisons.BY_FIX.get(name)
        if counts is not None and (counts.differences or comparisons.is_verifying()):
            yield records.Comparisons(name, counts.compared, counts.differences, counts.unchecked)
