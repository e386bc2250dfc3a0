"""Turns the records of one process into a `Process`."""

from __future__ import annotations

import collections
import functools
import itertools
import math
from pathlib import Path
from typing import Any, Callable, Iterable, Union

from paddle_compile_hooks.shared import masking, origins, records
from profiler.capture.liveness import is_running
from profiler.capture.model import Op, Process, Sample, Span
from profiler.capture.record_file import FIRST_MASKED_FORMAT, RecordFile
from profiler.capture.source_masking import masked_excerpts
from profiler.capture.symbols import SymbolTable, recorded_namesakes

_EAGER = records.Detail(records.EAGER)
_EAGER_SPAN = Span(
    records.EAGER_SPAN, None, 0, "to_static", "dynamic mode", 0, 0, None, True, _EAGER
)
# A capture has so many of these that they are not walked field by field.
_BULKY = {
    *(records.Ops, records.Tensor, records.Attributes, records.Rewired, records.Detail),
    *(records.Samples, records.WorkerSamples, records.Frame, records.Stack),
}
_LATER_FILES = (
    records.CPP_FILE, records.SIDECAR_FILE, records.STEPS_FILE, records.ERRORS_FILE,
    records.EXIT_FILE,
)  # fmt: skip
# Each of these replaces the earlier record that has the same first field.
_REPLACING = records.Hazard, records.Predictor, records.Rescan, records.Unrolled


class NotStarted(Exception):
    """The process's file ends before its first record does."""


def read_process(folder: Path) -> Process:
    reader = _Reader(folder.name, SymbolTable(recorded_namesakes(folder)))
    reader.read(RecordFile(folder / records.JOB_FILE))
    if reader.header is None:
        raise NotStarted
    for name in _LATER_FILES:
        if (folder / name).exists():
            reader.read(RecordFile(folder / name, format=reader.header.format))
    process = reader.finish()
    if reader.header.format < FIRST_MASKED_FORMAT:
        reader.mask_sources(reader.header.cwd)
    if not process.complete:
        process.ending = records.RUNNING if is_running(folder) else records.KILLED
    process.cpp_is_timed = (folder / records.CPP_FILE).exists()
    if (folder / records.WRITE_FAILED_FILE).exists():
        process.notes.append("the job could not write the rest of its capture; was the disk full?")
    return process


class _Reader:
    """Keeps a record whole, or hands it to the method of its kind, such as `_on_warm_run`."""

    def __init__(self, name: str, symbols: SymbolTable) -> None:
        self.header: records.Process | None = None
        self._process = process = Process(name, locate=symbols.located)
        self._symbols = symbols
        self._origin = 0
        self._stages_lost_at: float | None = None
        self._spans: dict[int, Span] = {}
        self._op_spans: dict[int | None, Span | None] = {None: None, _EAGER_SPAN.id: _EAGER_SPAN}
        self._tensors: dict[int | None, tuple[Any, Any]] = {None: (None, None)}
        self._attributes: dict[int | None, str | None] = {None: None}
        self._programs: dict[int, int] = {}
        self._value_names: dict[int, str] = {}
        self._dropped: set[int] = set()
        self._files_of_paddle: set[str] = set()
        self._appended: dict[type, list[Any]] = {
            records.Blocked: process.blocked,
            records.ChildDied: process.dead_children,
            records.Import: process.imports,
            records.Probe: process.probes,
            records.Raised: process.errors,
            records.TracedCall: process.traced_calls,
        }
        self._replaced: dict[type, dict[object, Any]] = {kind: {} for kind in _REPLACING}
        self._resolvers: dict[object, Callable[[Any], Any]] = {
            records.Time: self._time,
            records.Duration: lambda nanoseconds: nanoseconds / 1e9,
            records.Site: symbols.frame,
            records.SpelledSite: lambda location: symbols.located(*location),
        }

    def read(self, file: RecordFile) -> None:
        self._symbols.forget_numbers()  # each file numbers its own frames
        for record in file.read():
            if (self.header is None) != isinstance(record, records.Process):
                raise file.damaged()
            if isinstance(record, records.Process):
                self._origin = record.start
            try:
                self._add(self._resolved(type(record), record))
            except (ValueError, TypeError, LookupError, AttributeError) as error:
                raise file.damaged() from error

    def _resolved(self, annotation: Any, value: Any) -> Any:
        """The value with its times in seconds, its sites as frames, and tuples for its lists."""
        if value is None or annotation in _BULKY:
            return value
        if annotation in self._resolvers:
            return self._resolvers[annotation](value)
        if hasattr(annotation, "_fields"):
            return annotation(*map(self._resolved, annotation.__annotations__.values(), value))
        if getattr(annotation, "__origin__", None) is Union:
            return self._resolved(annotation.__args__[0], value)
        if isinstance(value, list):
            return tuple(map(self._resolved, itertools.cycle(annotation.__args__), value))
        return value

    def _add(self, record: Any) -> None:
        kind = type(record)
        if kind in self._appended:
            self._appended[kind].append(record)
        elif kind in self._replaced:
            self._replaced[kind][record[0]] = record
        else:
            getattr(self, "_on_" + records.KINDS[kind].replace("-", "_"))(record)

    def finish(self) -> Process:
        process = self._process
        process.samples.sort()
        process.ops = sorted(
            (op for op in process.ops if op.id not in self._dropped), key=lambda op: op.start
        )
        if not process.complete:
            ends = [sample.end for sample in process.samples[-1:]]
            ends += [op.start + op.build_seconds for op in process.ops[-1:]]
            process.end = max(process.end, *ends, 0)
        process.spans = sorted(self._spans.values(), key=lambda span: span.start)
        for span in process.spans:
            if not span.finished:
                span.end = max(process.end, span.start)
        _adopt_stages(process.spans)
        self._end_open_stages()
        stood_down = {each.fix for each in process.comparisons.values() if each.differences}
        for names in (process.fixes_applied, process.fixes_available):
            names[:] = [name for name in dict.fromkeys(names) if name not in stood_down]
        latest = {kind: list(kept.values()) for kind, kept in self._replaced.items()}
        process.rescans, process.unrolled = latest[records.Rescan], latest[records.Unrolled]
        process.hazards, process.predictors = latest[records.Hazard], latest[records.Predictor]
        if process.ending != records.FINISHED or not process.complete:
            process.predictions += _unfinished_predictions(process)
            process.predictors += _unfinished_predictors(process)
        return process

    def mask_sources(self, cwd: str) -> None:
        sources, is_harmless = (
            self._process.sources,
            functools.partial(masking.is_harmless, cwd=cwd),
        )
        for file in sources.keys() - self._files_of_paddle:
            sources[file] = masked_excerpts(sources[file], is_harmless)

    def _end_open_stages(self) -> None:
        """Ends each stage whose own end was not written, where the capture shows that it ended."""
        stages = [span for span in self._process.spans if span.is_cpp]
        for stage in (stage for stage in stages if not stage.finished):
            parent = None if stage.parent is None else self._spans[stage.parent]
            if self._stages_lost_at is not None:
                end = self._stages_lost_at
            elif parent is not None and parent.finished:
                end = parent.end
            elif self._process.complete and self._process.ending == records.FINISHED:
                end = max(each.end if each.finished else each.start for each in stages)
            else:
                continue
            stage.end, stage.finished = max(end, stage.start), True

    def _time(self, nanoseconds: int) -> float:
        """Seconds since the start. A process with no recorded end lasts until its latest time."""
        seconds = (nanoseconds - self._origin) / 1e9
        if seconds > self._process.end and not self._process.complete:
            self._process.end = seconds
        return seconds

    def _on_process(self, header: records.Process) -> None:
        process, self.header = self._process, header
        process.pid, process.host, process.rank = header.pid, header.host, header.rank
        process.argv, process.attached = list(header.argv), header.attached
        process.origin, process.launch = header.start / 1e9, header.launch
        process.versions = {"paddle-compile-prof": header.version}
        if header.python:
            process.versions["python"] = header.python
        process.is_helper, self._symbols.origins = header.is_helper, header.origins

    def _on_paddle(self, paddle: records.Paddle) -> None:
        self._process.versions["paddle"] = paddle.version
        self._process.fixes_available = list(paddle.fixes)
        self._process.release = tuple(paddle.release) if paddle.release else None
        self._symbols.origins.paddle_root = paddle.root

    def _on_frame(self, frame: records.Frame) -> None:
        self._symbols.add_frame(*frame)

    def _on_stack(self, stack: records.Stack) -> None:
        self._symbols.add_stack(*stack)

    def _on_tensor(self, tensor: records.Tensor) -> None:
        shape = None if tensor.shape is None else tuple(tensor.shape)
        self._tensors[tensor.id] = (shape, tensor.dtype)

    def _on_attributes(self, attributes: records.Attributes) -> None:
        self._attributes[attributes.id] = attributes.text

    def _on_block(self, block: records.Block) -> None:
        self._programs[block.id] = block.program

    def _on_ops(self, ops: records.Ops) -> None:
        for op in ops.rows:
            span = self._op_spans[op.span]
            inputs, outputs = self._name_values(op) if op.block < 0 else (op.inputs, op.outputs)
            tensors = [self._tensors[tensor] for tensor in op.tensors]
            self._process.ops.append(
                Op(
                    id=op.id,
                    type=op.type,
                    start=(op.start - self._origin) / 1e9,
                    build_seconds=op.spent / 1e9,
                    infer_shape_seconds=None if op.inferring is None else op.inferring / 1e9,
                    program=self._programs[op.block],
                    block=op.block,
                    block_size=int(op.block_size),
                    phase=span.phase if span else "construct",
                    activity=span.label if span else "",
                    scope=op.scope,
                    site=self._symbols.frame(op.site),
                    inputs=tuple(inputs),
                    outputs=tuple(outputs),
                    shapes=tuple([tensor[0] for tensor in tensors]),
                    dtypes=tuple([tensor[1] for tensor in tensors]),
                    span=span,
                    attributes=self._attributes[op.attributes],
                )
            )

    def _name_values(self, op: records.Op) -> tuple[list[str], list[str]]:
        """Names each PIR value after the op that made it, since its address may be reused."""
        names = self._value_names
        read = [names.get(value) or f"%{value:x}" for value in op.inputs if value]
        written = [f"%{op.id}.{index}" for index in range(len(op.outputs))]
        names.update(zip(op.outputs, written))
        return read, written

    def _on_dropped(self, dropped: records.Dropped) -> None:
        self._dropped.add(dropped.op)

    def _on_rewired(self, rewired: records.Rewired) -> None:
        self._process.rewired[rewired.block] = [(op, ins, outs) for op, ins, outs in rewired.ops]

    def _on_begin(self, begin: records.Begin) -> None:
        caller = self._symbols.frame(begin.detail.caller)
        self._spans[begin.span] = self._op_spans[begin.span] = Span(
            begin.span, begin.parent, begin.thread, begin.phase, begin.label, begin.time,
            begin.time, begin.site, False, begin.detail, caller,
        )  # fmt: skip

    def _on_finish(self, finish: records.Finish) -> None:
        span = self._spans[finish.span]
        span.end, span.finished = finish.time, True
        span.detail = span.detail._replace(**finish.detail.stated())
        span.broke_at = self._symbols.frame(finish.detail.broke_at)

    def _on_warm_run(self, run: records.WarmRun) -> None:
        if run.span in self._spans:  # it may be the parent's, after a fork
            self._spans[run.span].warm_seconds = run.spent

    def _on_prelude(self, piece: records.Prelude) -> None:
        self._process.preludes.append((piece.start, piece.end, piece.name))

    def _on_result(self, result: records.Result) -> None:
        self._process.results.setdefault(result.kind, (result.start, result.end))
        if result.kind == records.PREDICTION:
            self._process.predictions.append((result.start, result.end))

    def _on_compiled(self, compiled: records.Compiled) -> None:
        self._process.compiled += [(start, end, compiled.folder) for start, end in compiled.times]

    def _on_inputs(self, inputs: records.Inputs) -> None:
        self._process.input_shapes = inputs.shapes

    def _on_steps(self, steps: records.Steps) -> None:
        self._process.steps = steps

    def _on_predictor_runs(self, record: records.PredictorRuns) -> None:
        predictors = self._replaced[records.Predictor]
        for number, runs in record.counts:
            if number in predictors and runs > predictors[number].runs:
                predictors[number] = predictors[number]._replace(runs=runs)

    def _on_worker_samples(self, samples: records.WorkerSamples) -> None:
        self._process.workers += [(each, samples.is_working) for each in self._samples(samples[0])]

    def _on_pause(self, pause: records.Pause) -> None:
        pauses = self._process.pauses
        is_paused = bool(pauses) and pauses[-1][1] == math.inf
        if pause.begins and not is_paused:
            pauses.append((pause.time, math.inf))
        elif is_paused and not pause.begins:
            pauses[-1] = pauses[-1][0], pause.time

    def _on_cell(self, cell: records.Cell) -> None:
        self._symbols.add_cell(cell)

    def _on_collections(self, collections: records.Collections) -> None:
        self._process.collections += collections.times

    def _on_fix(self, fix: records.Fix) -> None:
        self._process.fixes_applied.append(fix.name)

    def _on_fix_refused(self, fix: records.FixRefused) -> None:
        self._process.fixes_refused[fix.name] = fix.reason

    def _on_comparisons(self, comparisons: records.Comparisons) -> None:
        self._process.comparisons[comparisons.fix] = comparisons

    def _on_stages_lost(self, lost: records.StagesLost) -> None:
        self._stages_lost_at = lost.time

    def _on_note(self, note: records.Note) -> None:
        self._process.notes.append(note.text)

    def _on_thread(self, record: records.Record) -> None:
        """Keeps nothing. The sidecar reads these, and the symbol table has had the namesakes."""

    _on_progress = _on_namesake = _on_thread

    def _on_end(self, end: records.End) -> None:
        process = self._process
        process.end, process.totals, process.complete = end.time, end.totals, True
        process.ending, process.error = end.ending, end.error

    def _on_out_of_memory(self, record: records.OutOfMemory) -> None:
        self._process.ran_out_of_memory = True

    def _on_stopped(self, stopped: records.Stopped) -> None:
        self._process.stopped_after = stopped.after

    def _on_exit(self, record: records.Exit) -> None:
        self._process.exit = record

    def _on_sampler(self, sampler: records.Sampler) -> None:
        self._process.sampler, self._process.native = sampler

    def _on_samples(self, samples: records.Samples) -> None:
        self._process.samples += self._samples(samples.stretches)

    def _samples(self, stretches: Iterable[tuple[int, int, int | None]]) -> list[Sample]:
        stacks, origin = self._symbols.stacks, self._origin
        return [
            Sample((start - origin) / 1e9, (end - origin) / 1e9, stacks[stack])
            for start, end, stack in stretches
        ]

    def _on_memory(self, memory: records.Memory) -> None:
        self._process.memory.append((memory.time, memory.resident))
        if memory.waited is not None:
            self._process.waiting.append((memory.time, memory.waited))

    def _on_source(self, source: records.Source) -> None:
        place = self._symbols.located(source.file, 0, "")
        if place.origin == origins.PADDLE:
            self._files_of_paddle.add(place.file)
        known = self._process.sources.setdefault(place.file, {})
        known.update((int(number), text) for number, text in source.lines.items())


def _unfinished_predictions(process: Process) -> list[tuple[float, float]]:
    """The first runs in which the job has ended."""
    starts = (p.run_start for p in process.predictors if not p.first_runs)
    return [(start, process.end) for start in starts if start is not None]


def _unfinished_predictors(process: Process) -> list[records.Predictor]:
    """Returns those in whose making the job has ended."""
    return [
        records.Predictor(span.id, span.detail.subject, None, span.site, (span.start, span.end))
        for span in process.spans
        if span.detail.role == records.PREDICTOR and not span.finished
    ]


def _adopt_stages(spans: list[Span]) -> None:
    """C++ knows nothing of Python's spans: a stage's parent is what its thread had open."""
    open_spans: dict[int, list[Span]] = collections.defaultdict(list)
    for span in spans:
        around = open_spans[span.thread]
        while around and around[-1].finished and around[-1].end <= span.start:
            around.pop()
        if span.is_cpp and span.parent is None and around:
            parent = around[-1]
            span.parent, span.site = parent.id, parent.site
            if parent.detail.role != records.OWN_PHASE:
                span.phase = parent.phase
        around.append(span)
