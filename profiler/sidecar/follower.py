"""Follows the job's file as it grows, for the little that the sidecar needs to know."""

from __future__ import annotations

import bisect
import contextlib
import linecache
from pathlib import Path
from typing import Iterator

from paddle_compile_hooks.runtime.system import clock, now_seconds
from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.origins import USER
from profiler.capture.record_file import RecordFile
from profiler.capture.symbols import SymbolTable
from profiler.errors import ProfilerError
from profiler.sidecar.pyspy import RawSample
from profiler.system import Process

_OF_THE_GRAPH = records.Ops, records.Attributes, records.Tensor, records.Dropped, records.Rewired


class Follower:
    """The state of the job, as of the last `catch_up`."""

    def __init__(self, folder: Path) -> None:
        self.symbols = SymbolTable()
        self.origins = self.symbols.origins
        self.python = ""
        self.rank: int | None = None
        self._in_python = False
        self.has_built = self.ended = False
        self.ops = 0
        self.last_op: str | None = None
        self.changed_at = now_seconds()  # when the job last made progress
        self.thread_state = self.task = 0
        self.is_paused = False
        self._built_at = self._stepped_at = 0.0  # when it was last seen building; its first step
        self.has_predictors = False
        self.predicted_at: float | None = None  # the last news of a pipeline that has begun to run
        self._predicting: set[int] = set()
        self.endless: records.Unrolled | None = None
        self.program: records.Program | None = None  # the last that was kept
        self.replayed: list[records.Replayed] = []  # its parts, which `Prover` adds
        self.fixes: list[str] = []
        self.cells = 0
        self.sites: dict[int, records.Location] = {}
        self.lines_named: list[tuple[str, int]] = []  # for the caller to empty
        self._file = RecordFile(folder / records.JOB_FILE, _OF_THE_GRAPH)
        self._cpp_file = RecordFile(folder / records.CPP_FILE)
        self._cell_file: RecordFile | None = None
        self._write_failed = folder / records.WRITE_FAILED_FILE
        self._steps_path = folder / records.STEPS_FILE
        self._switch_times: list[int] = []
        self._threads: list[int] = []
        self.first_thread: records.Thread | None = None
        self._thread_seen_at = 0
        self._open_spans: dict[int, str] = {}
        self._open_stages: dict[int, records.Begin] = {}
        self._are_stages_lost = False

    @property
    def building(self) -> bool:
        return self._in_python or bool(self._open_stages)

    @property
    def has_result(self) -> bool:
        return bool(self._stepped_at)

    @property
    def only_steps(self) -> bool:
        """Whether it has taken its first step, and has built nothing since."""
        return self._stepped_at > self._built_at

    @property
    def activity(self) -> str:
        phases = [stage.phase for stage in self._open_stages.values()]
        return ["construct", *phases, *self._open_spans.values()][-1]

    @property
    def stage(self) -> str | None:
        """The pass or stage that is running in C++."""
        return [*self._open_stages.values()][-1].label if self._open_stages else None

    @property
    def is_compiling_in_cpp(self) -> bool:
        """Without the C++ layer, that is all of a first `Executor.run`."""
        if self._cpp_file.path.exists():
            return bool(self._open_stages)
        return self.activity.startswith("executor")

    @property
    def is_predicting(self) -> bool:
        """Whether a predictor is in its first run."""
        return bool(self._predicting)

    def counts(self) -> list[records.Record]:
        """Returns the job's counts of its steps and its predictions."""
        with contextlib.suppress(ProfilerError):
            return list(RecordFile(self._steps_path).read()) if self._steps_path.exists() else []
        return []

    def steps(self) -> records.Steps | None:
        return next((each for each in self.counts() if isinstance(each, records.Steps)), None)

    def of_builder(self, sample: RawSample) -> Iterator[RawSample]:
        """Yields the parts of a sample in which its thread was the one to watch."""
        times = self._switch_times
        inside = times[bisect.bisect(times, sample.start) : bisect.bisect_left(times, sample.end)]
        for start, end in zip([sample.start, *inside], [*inside, sample.end]):
            if self._threads[max(bisect.bisect(times, start) - 1, 0)] == sample.thread:
                yield sample._replace(start=start, end=end)

    def check_thread(self, process: Process) -> None:
        """Goes back to the first thread once the builder has ended. py-spy would not notice."""
        now = clock()
        if self.first_thread is None or process.has_thread(self.task):
            self._thread_seen_at = now
        elif self.task != self.first_thread.task:
            ended = max(self._thread_seen_at, self._switch_times[-1])
            self._apply(self.first_thread._replace(time=ended))

    def catch_up(self) -> None:
        for record in self._file.read():
            self._apply(record)
        for record in self._cpp_file.read() if self._cpp_file.path.exists() else ():
            self._apply_stage(record)
        if self._are_stages_lost:  # no end of an open stage will come
            self._open_stages.clear()
        self.ended |= self._write_failed.exists()

    def _apply_stage(self, record: records.Record) -> None:
        if isinstance(record, records.Begin):
            if not self.building:
                self._switch(record.time, record.thread)
            self._open_stages[record.span] = record
            self._built_at = max(self._built_at, record.time)
        elif isinstance(record, records.Finish):
            self._open_stages.pop(record.span, None)
        self.changed_at = now_seconds()

    def _apply_predictor(self, predictor: records.Predictor) -> None:
        self.has_predictors = True
        if predictor.run_start is not None and not predictor.first_runs:
            self._predicting.add(predictor.id)
        else:
            self._predicting.discard(predictor.id)
        if predictor.runs == 1 or (self.predicted_at is not None and not predictor.runs):
            self.predicted_at = now_seconds()

    def remove_cells(self) -> None:
        """Removes the unmasked text of a notebook's cells, which a killed kernel may have left."""
        if self._cell_file is not None:
            with contextlib.suppress(OSError):
                self._cell_file.path.unlink()

    def _read_cells(self, cell: records.Cell) -> None:
        """Puts their text where Python looks for source, as IPython does in the job."""
        self.cells += 1
        self.symbols.add_cell(cell)
        self._cell_file = self._cell_file or RecordFile(Path(cell.texts))
        with contextlib.suppress(ProfilerError):  # the job has ended
            for source in self._cell_file.read():
                assert isinstance(source, records.Source)
                linecache.cache[source.file] = (0, None, list(source.lines.values()), source.file)

    def _switch(self, instant: float, thread: int) -> None:
        index = bisect.bisect(self._switch_times, instant)
        self._switch_times.insert(index, int(instant))
        self._threads.insert(index, thread)

    def _apply(self, record: records.Record) -> None:
        if isinstance(record, records.Process):
            self.origins = self.symbols.origins = record.origins
            self.rank, self.python = record.rank, record.python or ""
        elif isinstance(record, records.Paddle):
            self.origins.paddle_root, self.changed_at = record.root, now_seconds()
        elif isinstance(record, records.Thread):
            self.first_thread = self.first_thread or record
            self._switch(record.time, record.id)
            self.thread_state, self.task = record.state, record.task or 0
        elif isinstance(record, records.Progress):
            self.changed_at = max(self.changed_at, record.time / 1e9)
            self._in_python, self.ops, self.last_op = record.building, record.ops, record.last_op
            self.has_built |= bool(record.building or record.ops or record.spans)
            self._built_at = max(self._built_at, record.time * record.building)
        elif isinstance(record, records.Begin):
            self._open_spans[record.span] = ": ".join(dict.fromkeys((record.phase, record.label)))
        elif isinstance(record, records.Finish):
            self._open_spans.pop(record.span, None)
        elif isinstance(record, records.Frame):
            self.sites[record.id] = record.file, record.line, record.function
            self.lines_named.append((record.file, record.line))
        elif isinstance(record, records.Program):
            self.program, self.replayed = record, []
        elif isinstance(record, records.Fix):
            self.fixes.append(record.name)
        elif isinstance(record, records.Result) and record.kind == records.STEP:
            self._stepped_at = self._stepped_at or record.end
        elif isinstance(record, records.Predictor):
            self._apply_predictor(record)
        elif isinstance(record, records.Import):
            file, line, _ = record.site
            self.lines_named += [(file, line)] if self.origins.place(file).origin == USER else []
        elif isinstance(record, records.Unrolled) and record.unbounded:
            self.endless = record
        elif isinstance(record, records.Pause):
            self.is_paused, self.changed_at = record.begins, now_seconds()
        elif isinstance(record, records.Cell):
            self._read_cells(record)
        elif isinstance(record, records.Hazard):
            self.lines_named += [site[:2] for site in (record.culprit, record.user_site) if site]
        elif isinstance(record, records.StagesLost):
            self._are_stages_lost = True
        elif isinstance(record, records.End):
            self.ended = True
