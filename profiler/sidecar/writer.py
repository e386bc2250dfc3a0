"""Writes the sidecar's file: samples, probes, memory, and the source lines that they name."""

from __future__ import annotations

import collections
import linecache
import os
from pathlib import Path
from typing import Iterable

from paddle_compile_hooks import records
from profiler.sidecar.loops import RunningLoop
from profiler.sidecar.pyspy import RawSample

CONTEXT_LINES = 3
MAX_LINE_LENGTH = 300


class Writer:
    def __init__(self, folder: Path, cwd: str) -> None:
        self._cwd = cwd
        self._path = str(folder / records.SIDECAR_FILE)
        self._pending: list[records.Record] = []
        self._symbols = records.Symbols(self._define)
        self._saved: dict[str, set[int]] = collections.defaultdict(set)

    def emit(self, *record: object) -> None:
        self._pending.append(record)

    def add_samples(self, samples: list[RawSample]) -> None:
        if samples:
            rows = [(s.start, s.end, self._symbols.stack(s.stack)) for s in samples]
            self.emit(records.SAMPLES, rows)

    def add_probe(self, instant: int, loops: Iterable[RunningLoop]) -> None:
        rows = [
            (self._symbols.frame((loop.file, loop.line, loop.function)), loop.last_line, *loop[4:])
            for loop in loops
        ]
        self.emit(records.PROBE, instant, rows)

    def save_source(self, file: str, line: int) -> None:
        """Only the lines around, so that a capture reveals no more of a file than a report does."""
        saved = self._saved[file]
        around = range(max(line - CONTEXT_LINES, 1), line + CONTEXT_LINES + 1)
        wanted = [number for number in around if number not in saved]
        if line and wanted and file.endswith(".py"):
            saved.update(wanted)
            texts = {n: linecache.getline(os.path.join(self._cwd, file), n) for n in wanted}
            lines = {n: text.rstrip()[:MAX_LINE_LENGTH] for n, text in texts.items() if text}
            self.emit(records.SOURCE, file, lines)

    def flush(self) -> None:
        pending, self._pending = self._pending, []
        if pending:
            records.append(self._path, pending)

    def _define(self, record: records.Record) -> None:
        self._pending.append(record)
        if record[0] == records.FRAME:
            self.save_source(record[2], record[3])
