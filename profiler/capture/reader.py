"""Turns the records of one process into a `Process`."""

from __future__ import annotations

import collections
import math
from pathlib import Path
from typing import Any, Iterable

from paddle_compile_hooks.shared import records
from profiler.capture.liveness import is_running
from profiler.capture.model import (
    Blocked,
    DeadChild,
    Import,
    Loop,
    Op,
    Predictor,
    Probe,
    Process,
    ReportedHazard,
    Rescan,
    Sample,
    Span,
    Steps,
    TracedCall,
    Unrolled,
)
from profiler.capture.record_file import RecordFile
from profiler.capture.symbols import SymbolTable, recorded_namesakes

_EAGER = records.Detail(records.EAGER)
_EAGER_SPAN = Span(
    records.EAGER_SPAN, None, 0, "to_static", "dynamic mode", 0, 0, None, True, _EAGER
)


class NotStarted(Exception):
    """The process's file ends before its first record does."""


def read_process(folder: Path) -> Process:
    reader = _Reader(folder.name, SymbolTable(recorded_namesakes(folder)))
    reader.read(RecordFile(folder / records.JOB_FILE))
    if not reader.started:
        raise NotStarted
    for name in (records.CPP_FILE, records.SIDECAR_FILE, records.STEPS_FILE, records.EXIT_FILE):
        if (folder / name).exists():
            reader.read(RecordFile(folder / name))
    process = reader.finish()
    if not process.complete:
        process.ending = records.RUNNING if is_running(folder) else records.KILLED
    process.cpp_is_timed = (folder / records.CPP_FILE).exists()
    if (folder / records.WRITE_FAILED_FILE).exists():
        process.notes.append("the job could not write the rest of its capture; was the disk full?")
    return process


class _Reader:
    """Has one method for each type of record: `_on_warm_run` for `warm-run`."""

    def __init__(self, name: str, symbols: SymbolTable) -> None:
        self.started = False
        self._process = Process(name)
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
        self._rescans: dict[int, Rescan] = {}
        self._unrolled: dict[int, Unrolled] = {}
        self._predictors: dict[int, Predictor] = {}
        self._hazards: dict[str, ReportedHazard] = {}

    def read(self, file: RecordFile) -> None:
        self._symbols.forget_numbers()  # each file numbers its own frames
        for record in file.read():
            if self.started == isinstance(record, records.Process):
                raise file.damaged()
            try:
                getattr(self, "_on_" + records.KINDS[type(record)].replace("-", "_"))(record)
            except (ValueError, TypeError, LookupError, AttributeError) as error:
                raise file.damaged() from error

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
        process.rescans = list(self._rescans.values())
        process.unrolled = list(self._unrolled.values())
        process.predictors = list(self._predictors.values())
        if process.ending != records.FINISHED or not process.complete:
            process.predictions += _unfinished_predictions(process)
        process.hazards = list(self._hazards.values())
        return process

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
        seconds = (nanoseconds - self._origin) / 1e9
        if seconds > self._process.end and not self._process.complete:
            self._process.end = seconds
        return seconds

    def _on_process(self, header: records.Process) -> None:
        process, self.started, self._origin = self._process, True, int(header.start)
        process.pid, process.host, process.rank = header.pid, header.host, header.rank
        process.argv, process.attached = list(header.argv), header.attached
        process.versions = {"paddle-compile-prof": header.version}
        if header.python:
            process.versions["python"] = header.python
        process.launch = None if header.launch is None else self._time(header.launch)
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
        start, frame = self._time(begin.time), self._symbols.frame
        self._spans[begin.span] = self._op_spans[begin.span] = Span(
            begin.span, begin.parent, begin.thread, begin.phase, begin.label, start, start,
            frame(begin.site), False, begin.detail, frame(begin.detail.caller),
        )  # fmt: skip

    def _on_finish(self, finish: records.Finish) -> None:
        span = self._spans[finish.span]
        span.end, span.finished = self._time(finish.time), True
        span.detail = span.detail._replace(**finish.detail.stated())
        span.broke_at = self._symbols.frame(finish.detail.broke_at)

    def _on_warm_run(self, run: records.WarmRun) -> None:
        if run.span in self._spans:  # it may be the parent's, after a fork
            self._spans[run.span].warm_seconds = run.spent / 1e9

    def _on_rescan(self, r: records.Rescan) -> None:
        self._rescans[r.id] = Rescan(
            r.accessor, self._symbols.frames[r.caller], self._time(r.start), self._time(r.end),
            r.calls, r.resized, r.spent / 1e9, r.smallest, r.largest,
        )  # fmt: skip

    def _on_unrolled(self, loop: records.Unrolled) -> None:
        site, start, end = self._symbols.frames[loop.site], *map(self._time, loop[2:4])
        self._unrolled[loop.id] = Unrolled(site, start, end, loop.iterations, loop.unbounded)

    def _on_prelude(self, piece: records.Prelude) -> None:
        self._process.preludes.append((self._time(piece.start), self._time(piece.end), piece.name))

    def _on_result(self, result: records.Result) -> None:
        call = self._time(result.start), self._time(result.end)
        self._process.results.setdefault(result.kind, call)
        if result.kind == records.PREDICTION:
            self._process.predictions.append(call)

    def _on_import(self, i: records.Import) -> None:
        start, end, site = self._time(i.start), self._time(i.end), self._symbols.located(*i.site)
        self._process.imports.append(Import(start, end, i.package, site, i.asleep / 1e9, i.wakings))

    def _on_compiled(self, compiled: records.Compiled) -> None:
        time, folder = self._time, compiled.folder
        self._process.compiled += [
            (time(start), time(end), folder) for start, end in compiled.times
        ]

    def _on_inputs(self, inputs: records.Inputs) -> None:
        self._process.input_shapes = tuple(map(tuple, inputs.shapes))

    def _on_steps(self, s: records.Steps) -> None:
        mean = (self._time(s.last_end) - self._time(s.first_end)) / max(s.count - 1, 1)
        self._process.steps = Steps(s.count, s.second and s.second / 1e9, mean, s.is_counting)

    def _on_child_died(self, died: records.ChildDied) -> None:
        self._process.dead_children.append(DeadChild(self._time(died.time), *died[1:]))

    def _on_worker_samples(self, samples: records.WorkerSamples) -> None:
        self._process.workers += [(each, samples.is_working) for each in self._samples(samples[0])]

    def _on_predictor(self, p: records.Predictor) -> None:
        time, frame = self._time, self._symbols.frame
        run_start, freed = (None if at is None else time(at) for at in (p.run_start, p.freed))
        first_runs, cache_work = (
            tuple((time(start), time(end)) for start, end in each)
            for each in (p.first_runs, p.cache_work)
        )
        self._predictors[p.id] = Predictor(
            p.model, p.stamp, frame(p.site), p.making and (time(p.making[0]), time(p.making[1])),
            p.cache, p.is_cacheable, p.runs, run_start, frame(p.run_site),
            tuple(map(tuple, p.shapes)), first_runs, freed, cache_work,
        )  # fmt: skip

    def _on_traced_call(self, call: records.TracedCall) -> None:
        start, end = self._time(call.start), self._time(call.end)
        self._process.traced_calls.append(TracedCall(start, end, call.eager_ops))

    def _on_pause(self, pause: records.Pause) -> None:
        pauses, time = self._process.pauses, self._time(pause.time)
        is_paused = bool(pauses) and pauses[-1][1] == math.inf
        if pause.begins and not is_paused:
            pauses.append((time, math.inf))
        elif is_paused and not pause.begins:
            pauses[-1] = pauses[-1][0], time

    def _on_cell(self, cell: records.Cell) -> None:
        self._symbols.add_cell(cell)

    def _on_collections(self, collections: records.Collections) -> None:
        self._process.collections += [(self._time(a), self._time(b)) for a, b in collections.times]

    def _on_blocked(self, blocked: records.Blocked) -> None:
        start, end = self._time(blocked.start), self._time(blocked.end)
        self._process.blocked.append(Blocked(start, end, *blocked[2:]))

    def _on_hazard(self, h: records.Hazard) -> None:
        culprit, site = (at and self._symbols.located(*at) for at in (h.culprit, h.user_site))
        self._hazards[h.key] = ReportedHazard(
            h.rule, h.title, h.evidence, h.advice, h.count, culprit, site
        )

    def _on_fix(self, fix: records.Fix) -> None:
        self._process.fixes_applied.append(fix.name)

    def _on_comparisons(self, comparisons: records.Comparisons) -> None:
        self._process.comparisons[comparisons.fix] = comparisons

    def _on_stages_lost(self, lost: records.StagesLost) -> None:
        self._stages_lost_at = self._time(lost.time)

    def _on_note(self, note: records.Note) -> None:
        self._process.notes.append(note.text)

    def _on_thread(self, record: records.Thread | records.Progress) -> None:
        self._time(record.time)  # the rest is for the sidecar

    _on_progress = _on_thread

    def _on_end(self, end: records.End) -> None:
        process = self._process
        process.end, process.totals, process.complete = self._time(end.time), end.totals, True
        process.ending, process.error = end.ending, end.error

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

    def _on_probe(self, probe: records.Probe) -> None:
        loops = tuple(Loop(self._symbols.frames[loop.frame], *loop[1:]) for loop in probe.rows)
        self._process.probes.append(Probe(self._time(probe.time), loops))

    def _on_memory(self, memory: records.Memory) -> None:
        self._process.memory.append((self._time(memory.time), memory.resident))
        if memory.waited is not None:
            self._process.waiting.append((self._time(memory.time), memory.waited / 1e9))

    def _on_namesake(self, namesake: records.Namesake) -> None:
        """The symbol table has had it from the start."""

    def _on_source(self, source: records.Source) -> None:
        file = self._symbols.located(source.file, 0, "").file
        known = self._process.sources.setdefault(file, {})
        known.update((int(number), text) for number, text in source.lines.items())


def _unfinished_predictions(process: Process) -> list[tuple[float, float]]:
    """The first runs in which the job has ended."""
    starts = (p.run_start for p in process.predictors if not p.first_runs)
    return [(start, process.end) for start in starts if start is not None]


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
