"""Writes the sidecar's file: samples, probes, memory, and the source lines that they name."""

from __future__ import annotations

import collections
import functools
import linecache
import os
import re
from pathlib import Path
from typing import Counter, Iterable

from paddle_compile_hooks.shared import origins, records
from profiler.analysis.detectors.advice import enclosing_lines
from profiler.analysis.stacks.samples import is_import
from profiler.capture.model import Frame
from profiler.capture.source_masking import masked_source
from profiler.sidecar.digests import Digests
from profiler.sidecar.loops import RunningLoop, namesakes_in
from profiler.sidecar.pyspy import RawSample

CONTEXT_LINES = 3
BRIEF_IN_AN_IMPORT = 100_000_000  # nanoseconds
MAX_LINE_LENGTH = 300
MAX_STATEMENT_LINES = 200  # how far back the name that a literal is given may stand

_DEFINITION = re.compile(r"\s*(?:def|class) \w+[(:]")


class Writer:
    def __init__(self, folder: Path, job: origins.Origins) -> None:
        self._cwd = job.cwd
        self._place = functools.lru_cache(maxsize=None)(job.place)
        self._path = str(folder / records.SIDECAR_FILE)
        self._pending: list[records.Record] = []
        self._symbols = records.Symbols(self.emit)
        self._digests = Digests(folder)
        self._saved: dict[str, set[int]] = collections.defaultdict(set)
        self._shown: set[records.Location] = set()  # the frames whose source is saved
        self._import_time: Counter[records.Location] = collections.Counter()
        self._unsaved_namesakes: dict[str, list[records.Namesake]] = {}

    def emit(self, record: records.Record) -> None:
        self._pending.append(record)

    def add_samples(self, samples: list[RawSample]) -> None:
        if samples:
            self.emit(records.Samples(self._stretches(samples)))

    def add_worker_samples(self, samples: list[RawSample], is_working: bool) -> None:
        self.emit(records.WorkerSamples(self._stretches(samples), is_working))

    def add_probe(self, instant: int, loops: Iterable[RunningLoop]) -> None:
        self.emit(records.Probe(instant, list(map(self._row, loops))))

    def save_source(self, file: str, line: int) -> None:
        """Only the lines around, so that a capture reveals no more of a file than a report does."""
        is_cell = file in linecache.cache
        if not line or not (is_cell or file.endswith(".py")):
            return
        self._save_namesakes(file, line)
        texts = _lines_of(file if is_cell else os.path.join(self._cwd, file))
        wanted = texts.keys() & range(line - CONTEXT_LINES, line + CONTEXT_LINES + 1)
        if self._place(file).origin == origins.PADDLE:  # they tell one stall from another
            wanted.update(enclosing_lines(line, texts))
        wanted -= self._saved[file]
        if wanted:
            self._saved[file] |= wanted
            shown = _masked(texts, min(wanted), max(wanted))
            lines = {str(n): shown[n][:MAX_LINE_LENGTH] for n in sorted(wanted)}
            self.emit(records.Source(file, lines))

    def flush(self) -> None:
        self._pending += self._digests.matches()
        pending, self._pending = self._pending, []
        if pending:
            records.append(self._path, pending)

    def _stretches(self, samples: list[RawSample]) -> list[tuple[int, int, int | None]]:
        for sample in samples:
            self._save_sources(sample)
        return [(sample.start, sample.end, self._symbols.stack(sample.stack)) for sample in samples]

    def _save_sources(self, sample: RawSample) -> None:
        """Imports pass through hundreds of libraries' files. Few take long enough to be shown."""
        is_importing = is_import(tuple(map(self._frame_at, sample.stack)))
        for site in sorted(set(sample.stack) - self._shown):
            if is_importing and self._frame_at(site).origin != origins.USER:
                self._import_time[site] += sample.end - sample.start
                if self._import_time[site] < BRIEF_IN_AN_IMPORT:
                    continue
            self._show(site)

    def _show(self, site: records.Location) -> None:
        self._shown.add(site)
        self.save_source(*site[:2])

    def _row(self, loop: RunningLoop) -> records.Loop:
        site = loop.file, loop.line, loop.function
        frame = self._symbols.frame(site)
        if site not in self._shown:
            self._show(site)
        row = records.Loop(frame, loop.last_line, *loop[4:])
        return row._replace(name_digest=row.name_digest and self._digests.salted(row.name_digest))

    def _save_namesakes(self, file: str, line: int) -> None:
        if file not in self._unsaved_namesakes:
            self._unsaved_namesakes[file] = namesakes_in(os.path.join(self._cwd, file), file)
        unsaved = self._unsaved_namesakes[file]
        for namesake in [each for each in unsaved if each.first_line <= line <= each.last_line]:
            unsaved.remove(namesake)
            self.emit(namesake)

    def _frame_at(self, site: records.Location) -> Frame:
        file, line, function = site
        return Frame(file, line, function, self._place(file).origin)


def _masked(texts: dict[int, str], first: int, last: int) -> dict[int, str]:
    """These lines without their secrets. They are read from where a statement surely begins."""
    earliest = max(first - MAX_STATEMENT_LINES, 1)
    start = next((n for n in range(first, earliest, -1) if _DEFINITION.match(texts[n])), earliest)
    return masked_source({n: texts[n].rstrip() for n in range(start, last + 1)})


@functools.lru_cache(maxsize=None)
def _lines_of(path: str) -> dict[int, str]:
    return dict(enumerate(linecache.getlines(path), 1))
