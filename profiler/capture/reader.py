"""Turns the records of one process into a `Process`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Callable

from paddle_compile_hooks import records
from profiler.capture.model import EAGER, Loop, Op, Probe, Process, Rescan, Sample, Span
from profiler.capture.symbols import SymbolTable
from profiler.errors import ProfilerError


class NotStarted(Exception):
    """The process's file ends before its first record does."""


def read_process(folder: Path) -> Process:
    reader = _Reader(folder.name)
    reader.read(folder / records.JOB_FILE)
    if not reader.started:
        raise NotStarted
    reader.end_job()
    if (folder / records.SIDECAR_FILE).exists():
        reader.read(folder / records.SIDECAR_FILE)
    process = reader.finish()
    if (folder / records.WRITE_FAILED_FILE).exists():
        process.notes.append("the job could not write the rest of its capture; was the disk full?")
    return process


class _Reader:
    """Has one method for each type of record: `_on_warm_run` for `warm-run`."""

    def __init__(self, name: str) -> None:
        self.started = False
        self._process = Process(name)
        self._symbols = SymbolTable()
        self._origin = 0
        self._spans: dict[int, Span] = {}
        self._activities = {None: ("construct", ""), records.EAGER_SPAN: ("to_static", EAGER)}
        self._tensors: dict[int | None, tuple[Any, Any]] = {None: (None, None)}
        self._programs: dict[int, int] = {}
        self._value_names: dict[int, str] = {}
        self._dropped: set[int] = set()
        self._rescans: dict[int, Rescan] = {}
        self._hazards: dict[str, dict[str, Any]] = {}

    def read(self, path: Path) -> None:
        number = 0
        try:
            with open(path, "rb") as file:
                for number, line in enumerate(file, 1):  # noqa: B007
                    if not line.endswith(b"\n"):  # the writer died, or has not finished
                        break
                    kind, *fields = json.loads(line)
                    if self.started == (kind == records.PROCESS):
                        raise ValueError("a capture begins with one process record")
                    handler: Callable[..., None] = getattr(self, "_on_" + kind.replace("-", "_"))
                    handler(*fields)
        except OSError as error:
            raise ProfilerError(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise ProfilerError(f"the capture is damaged: {path}, line {number}") from error

    def end_job(self) -> None:
        """The sidecar numbers its frames anew."""
        self._symbols.forget_numbers()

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
        process.rescans = list(self._rescans.values())
        process.hazards = list(self._hazards.values())
        return process

    def _time(self, nanoseconds: int) -> float:
        seconds = (nanoseconds - self._origin) / 1e9
        if seconds > self._process.end and not self._process.complete:
            self._process.end = seconds
        return seconds

    def _on_process(self, header: dict[str, Any]) -> None:
        if header["format"] > records.FORMAT:
            raise ProfilerError(
                f"the capture has format {header['format']}, and this release reads up to "
                f"{records.FORMAT}; upgrade paddle-compile-prof"
            )
        process, self.started, self._origin = self._process, True, int(header["start"])
        process.pid, process.host, process.rank = header["pid"], header["host"], header["rank"]
        process.argv, process.attached = header["argv"], header.get("attached", False)
        process.versions = {"paddle-compile-prof": header["version"]}
        if header["python"]:
            process.versions["python"] = header["python"]
        self._symbols.cwd = header["cwd"]

    def _on_paddle(self, about: dict[str, Any]) -> None:
        self._process.versions["paddle"] = about["version"]
        self._process.fixes_available = about["fixes"]
        self._symbols.paddle_root = about["root"]

    def _on_frame(self, number: int, file: str, line: int, function: str) -> None:
        self._symbols.add_frame(number, file, line, function)

    def _on_stack(self, number: int, caller: int | None, frame: int) -> None:
        self._symbols.add_stack(number, caller, frame)

    def _on_tensor(self, number: int, shape: list[int] | None, dtype: str | None) -> None:
        self._tensors[number] = (None if shape is None else tuple(shape), dtype)

    def _on_block(self, number: int, program: int) -> None:
        self._programs[number] = program

    def _on_ops(self, rows: list[list[Any]]) -> None:
        for number, kind, start, build, infer, block, size, site, span, *rest in rows:
            scope, inputs, outputs, tensor_ids = rest
            phase, activity = self._activities[span]
            if block < 0:
                inputs, outputs = self._name_values(number, inputs, outputs)
            tensors = [self._tensors[tensor] for tensor in tensor_ids]
            self._process.ops.append(
                Op(
                    id=number,
                    type=kind,
                    start=(start - self._origin) / 1e9,
                    build_seconds=build / 1e9,
                    infer_shape_seconds=None if infer is None else infer / 1e9,
                    program=self._programs[block],
                    block=block,
                    block_size=int(size),
                    phase=phase,
                    activity=activity,
                    scope=scope,
                    site=self._symbols.frame(site),
                    inputs=tuple(inputs),
                    outputs=tuple(outputs),
                    shapes=tuple([tensor[0] for tensor in tensors]),
                    dtypes=tuple([tensor[1] for tensor in tensors]),
                )
            )

    def _name_values(self, op: int, inputs: list[int], outputs: list[int]) -> tuple[Any, Any]:
        """Names each PIR value after the op that made it, since its address may be reused."""
        names = self._value_names
        read = [names.get(value) or f"%{value:x}" for value in inputs if value]
        written = [f"%{op}.{index}" for index in range(len(outputs))]
        names.update(zip(outputs, written))
        return read, written

    def _on_dropped(self, op: int) -> None:
        self._dropped.add(op)

    def _on_rewired(self, block: int, rows: list[list[Any]]) -> None:
        self._process.rewired[block] = [(op, inputs, outputs) for op, inputs, outputs in rows]

    def _on_begin(self, number: int, parent: int | None, thread: int, *rest: Any) -> None:
        phase, label, start, site, detail = rest
        self._activities[number] = (phase, label)
        if "caller" in detail:
            detail["caller"] = self._symbols.frame(detail["caller"])
        start, site = self._time(start), self._symbols.frame(site)
        self._spans[number] = Span(
            number, parent, thread, phase, label, start, start, site, False, detail
        )

    def _on_finish(self, number: int, end: int, detail: dict[str, Any]) -> None:
        span = self._spans[number]
        span.end, span.finished = self._time(end), True
        span.detail.update(detail)

    def _on_warm_run(self, number: int, nanoseconds: int) -> None:
        if number in self._spans:  # it may be the parent's, after a fork
            self._spans[number].detail["warm_seconds"] = nanoseconds / 1e9

    def _on_rescan(self, number: int, accessor: str, caller: int, *figures: int) -> None:
        start, end, calls, resized, spent, smallest, largest = figures
        self._rescans[number] = Rescan(
            accessor, self._symbols.frames[caller], self._time(start), self._time(end),
            calls, resized, spent / 1e9, smallest, largest,
        )  # fmt: skip

    def _on_hazard(self, hazard: dict[str, Any]) -> None:
        for key in ("culprit", "user_site"):
            hazard[key] = hazard[key] and self._symbols.located(*hazard[key])
        self._hazards[hazard["key"]] = hazard

    def _on_fix(self, name: str) -> None:
        self._process.fixes_applied.append(name)

    def _on_note(self, text: str) -> None:
        self._process.notes.append(text)

    def _on_thread(self, time: int, *for_the_sidecar: Any) -> None:
        self._time(time)

    _on_progress = _on_thread

    def _on_end(self, time: int, totals: dict[str, float]) -> None:
        process = self._process
        process.end, process.totals, process.complete = self._time(time), totals, True

    def _on_sampler(self, name: str, native: bool) -> None:
        self._process.sampler, self._process.native = name, native

    def _on_samples(self, rows: list[list[int]]) -> None:
        stacks, origin = self._symbols.stacks, self._origin
        self._process.samples += [
            Sample((start - origin) / 1e9, (end - origin) / 1e9, stacks[stack])
            for start, end, stack in rows
        ]

    def _on_probe(self, time: int, rows: list[list[Any]]) -> None:
        loops = tuple(Loop(self._symbols.frames[frame], *rest) for frame, *rest in rows)
        self._process.probes.append(Probe(self._time(time), loops))

    def _on_memory(self, time: int, resident: int, waited: int | None) -> None:
        self._process.memory.append((self._time(time), resident))
        if waited is not None:
            self._process.waiting.append((self._time(time), waited / 1e9))

    def _on_source(self, file: str, lines: dict[str, str]) -> None:
        known = self._process.sources.setdefault(self._symbols.located(file, 0, "").file, {})
        known.update((int(number), text) for number, text in lines.items())
