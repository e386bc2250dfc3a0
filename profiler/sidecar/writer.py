"""Writes the sidecar's file: samples, probes, memory, and the source lines that they name."""

from __future__ import annotations

import collections
import functools
import linecache
import os
import re
from pathlib import Path
from typing import Counter, Iterable, Tuple

from paddle_compile_hooks.shared import masking, origins, records
from profiler.analysis.detectors.advice import enclosing_lines
from profiler.capture.record_file import RecordFile
from profiler.capture.source_masking import CONTEXT_LINES, Source
from profiler.capture.symbols import NATIVE_LINE, digest_of
from profiler.sidecar.loops import RunningLoop
from profiler.sidecar.loops.sources import namesakes_in
from profiler.sidecar.pyspy import RawSample

BRIEF = 50_000_000  # nanoseconds; no report shows a library's function that has taken less
MAX_LINE_LENGTH = 300

Function = Tuple[str, str]  # its file and its name

_NAME = re.compile(r"[\w.@/]+")
_BARE_TYPE = re.compile(r"^(?:\w+_op|builtin|cf)\.(\w+)$", re.MULTILINE)
_NAME_ATTRIBUTE = re.compile(r'\b(?:parameter_)?name:"([^"]+)"')  # PIR's values have no other


class Writer:
    def __init__(self, folder: Path, job: origins.Origins) -> None:
        self._cwd = job.cwd
        self._place = functools.lru_cache(maxsize=None)(job.place)
        self._path = str(folder / records.SIDECAR_FILE)
        self._pending: list[records.Record] = []
        self._symbols = records.Symbols(self.emit)
        self._graph = _GraphNames(folder)
        self._salt = os.urandom(16).hex()
        self._salted: dict[str, str] = {}  # by the plain digest, while that is no name's
        self._saved: dict[str, set[int]] = collections.defaultdict(set)
        self._masked_in: dict[str, set[tuple[str, int]]] = collections.defaultdict(set)
        self._shown: set[records.Location] = set()  # the frames whose source is wanted
        self._unsaved: list[records.Location] = []
        self._time_in: Counter[Function] = collections.Counter()
        self._unshown: dict[Function, set[records.Location]] = collections.defaultdict(set)
        self._unsaved_namesakes: dict[str, list[records.Namesake]] = {}

    def emit(self, record: records.Record) -> None:
        self._pending.append(record)

    def add_samples(self, samples: list[RawSample]) -> None:
        if samples:
            self.emit(records.Samples(self._stretches(samples)))

    def add_worker_samples(self, samples: list[RawSample], is_working: bool) -> None:
        self.emit(records.WorkerSamples(self._stretches(samples), is_working))

    def add_native_sample(
        self, start: int, end: int, frames: Iterable[tuple[str, str]], paused: int
    ) -> None:
        stack = self._symbols.stack((library, NATIVE_LINE, name) for library, name in frames)
        self.emit(records.NativeSample(start, end, stack, paused))

    def add_probe(self, instant: int, loops: Iterable[RunningLoop]) -> None:
        self.emit(records.Probe(instant, list(map(self._row, loops))))

    def add_source(self, file: str, line: int, function: str = "") -> None:
        self._unsaved.append((file, line, function))

    def flush(self, with_source: bool = True) -> None:
        """Writes what has been added. Source takes most of that time, so it may be left to wait."""
        while with_source and self._unsaved:
            self._save_source(*self._unsaved.pop())
        if self._masked_in or self._salted:
            self._graph.catch_up()
        # A line is often saved before the ops that it names are built.
        for name in self._masked_in.keys() & self._graph.names:
            for file, line in self._masked_in.pop(name):
                self._emit_source(file, {line: self._masked(file, line)})
        for plain in self._salted.keys() & self._graph.digests:
            self.emit(records.VariableDigest(self._salted.pop(plain), plain))
        pending, self._pending = self._pending, []
        if pending:
            records.append(self._path, pending)

    def _save_source(self, file: str, line: int, function: str) -> None:
        """Saves only the lines around, so that a capture reveals no more than a report does."""
        is_shown = file in linecache.cache or file.endswith(".py")
        if not line or not is_shown or self._place(file).origin == origins.TOOL:
            return
        if function != "<module>":  # it has none, and an import passes through dozens of files
            self._save_namesakes(file, line)
        texts = _lines_of(self._path_of(file))
        wanted = texts.keys() & range(line - CONTEXT_LINES, line + CONTEXT_LINES + 1)
        is_paddles = self._place(file).origin == origins.PADDLE
        if is_paddles:  # they tell one stall from another
            wanted.update(enclosing_lines(line, texts))
        wanted -= self._saved[file]
        self._saved[file] |= wanted
        # Any other file may be the user's: an installed project, or what `to_static` wrote.
        self._emit_source(
            file, {n: texts[n] if is_paddles else self._masked(file, n) for n in wanted}
        )

    def _path_of(self, file: str) -> str:
        return file if file in linecache.cache else os.path.join(self._cwd, file)

    def _emit_source(self, file: str, texts: dict[int, str]) -> None:
        lines = {str(n): texts[n].rstrip()[:MAX_LINE_LENGTH] for n in sorted(texts)}
        if lines:
            self.emit(records.Source(file, lines))

    def _masked(self, file: str, line: int) -> str:
        def is_harmless(text: str) -> bool:
            if masking.is_harmless(text, self._cwd) or text in self._graph.names:
                return True
            if _NAME.fullmatch(text):
                self._masked_in[text].add((file, line))
            return False

        return _source_of(self._path_of(file)).masked(line - 1, is_harmless)

    def _stretches(self, samples: list[RawSample]) -> list[tuple[int, int, int | None]]:
        for sample in samples:
            self._add_sources(sample)
        return [(sample.start, sample.end, self._symbols.stack(sample.stack)) for sample in samples]

    def _add_sources(self, sample: RawSample) -> None:
        """Adds the user's lines, and those of each other function once it has taken a while."""
        for site in sorted(set(sample.stack) - self._shown):
            function = site[0], site[2]
            self._time_in[function] += sample.end - sample.start
            self._unshown[function].add(site)
            if self._time_in[function] >= BRIEF or self._place(site[0]).origin == origins.USER:
                for each in sorted(self._unshown.pop(function)):
                    self._show(each)

    def _show(self, site: records.Location) -> None:
        self._shown.add(site)
        self.add_source(*site)

    def _row(self, loop: RunningLoop) -> records.Loop:
        site = loop.file, loop.line, loop.function
        frame = self._symbols.frame(site)
        if site not in self._shown:
            self._show(site)
        row = records.Loop(frame, loop.last_line, *loop[4:])
        plain = row.name_digest
        if plain is None or plain in self._graph.digests:
            return row
        # With a salt no string can be guessed. The analysis asks only whether it is a variable's.
        self._salted[plain] = digest_of(self._salt + plain)
        return row._replace(name_digest=self._salted[plain])

    def _save_namesakes(self, file: str, line: int) -> None:
        if file not in self._unsaved_namesakes:
            self._unsaved_namesakes[file] = namesakes_in(os.path.join(self._cwd, file), file)
        unsaved = self._unsaved_namesakes[file]
        for namesake in [each for each in unsaved if each.first_line <= line <= each.last_line]:
            unsaved.remove(namesake)
            self.emit(namesake)


class _GraphNames:
    """The ops' types, scopes, variables and attributes so far, which the capture holds anyway."""

    def __init__(self, folder: Path) -> None:
        others = set(records.KINDS) - {records.Ops, records.Attributes}
        self._job = RecordFile(folder / records.JOB_FILE, skipped=others)
        self.names: set[str] = set()
        self.digests: set[str] = set()

    def catch_up(self) -> None:
        found = self._job.strings()
        text = "\n".join(found)
        found.update(_BARE_TYPE.findall(text), _NAME_ATTRIBUTE.findall(text))
        self.digests.update(map(digest_of, found - self.names))
        self.names |= found


@functools.lru_cache(maxsize=None)
def _source_of(path: str) -> Source:
    return Source(list(_lines_of(path).values()))


@functools.lru_cache(maxsize=None)
def _lines_of(path: str) -> dict[int, str]:
    return dict(enumerate(linecache.getlines(path), 1))
