"""Writes the state of the fixes to the capture."""

from __future__ import annotations

from paddle_compile_hooks import fixes, records
from paddle_compile_hooks.recorder import Recorder


class FixLog:
    """Looks before each flush, since the script may apply fixes of its own at any time."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._written: set[records.Record] = set()
        recorder.on_restart.append(self._start)
        self._start()

    def _start(self) -> None:
        self._written.clear()
        self._recorder.journal.before_flush.append(self._write_news)

    def _write_news(self) -> None:
        for record in map(records.Fix, fixes.applied()):
            if record not in self._written:
                self._written.add(record)
                self._recorder.emit(record)
