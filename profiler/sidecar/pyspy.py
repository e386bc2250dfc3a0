"""Runs py-spy. It writes only when it exits, so it runs in chunks that overlap."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from typing import IO, Any, NamedTuple, Sequence, Tuple

from paddle_compile_hooks.runtime.system import clock, now_seconds
from profiler import system

FULL_RATE = 100  # samples a second
CHUNK_SECONDS = 1.0
NATIVE_CHUNK_SECONDS = 4.0  # each chunk has to load Paddle's symbols anew
MAX_FAILURES = 4  # in a row; a single one may be a torn read
LOOK_SECONDS = 0.002
HUNG_SECONDS = 3  # asleep, after it was told to stop
LONGEST_FINISH_SECONDS = 60
NO_LINE = 2**31  # a torn read can give a negative line, which py-spy writes as unsigned

RawStack = Tuple[Tuple[str, int, str], ...]  # file, line and function, outermost first


class SamplerFailed(Exception):
    """py-spy cannot sample the process. The message says why."""


class RawSample(NamedTuple):
    start: int
    end: int
    thread: int
    stack: RawStack


class Chunk:
    """One run of py-spy."""

    def __init__(self, pid: int, rate: int, native: bool) -> None:
        self._trace: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        # The duration ends a py-spy whose sidecar was killed.
        options = ["--pid", pid, "--rate", rate, "--duration", 15 if native else 3, "--idle"]
        options += ["--native" if native else "--nonblocking", "--full-filenames"]
        options += ["--format", "chrometrace", "--output"]
        command = [_executable(), "record", *map(str, options)]
        self._process = system.start_with_file(command, self._trace)
        self._zero = clock()
        self._output = b""
        self._stopped_at: int | None = None
        self.sampling_since: float | None = None
        assert self._process.stdout is not None
        self._pipe = self._process.stdout

    def is_over(self) -> bool:
        over = self._process.poll() is not None
        self._output += self._pipe.read() or b""
        if self.sampling_since is None and b"Sampling process" in self._output:
            self.sampling_since = now_seconds()
        return over

    def is_working(self) -> bool:
        return system.Process(self._process.pid).is_working()

    def stop(self) -> None:
        if self._stopped_at is None:
            self._stopped_at = clock()
            system.interrupt(self._process)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def samples(self) -> list[RawSample]:
        with self._trace, self._pipe:
            try:
                samples = read_trace(json.load(self._trace), self._zero)
            except ValueError:
                if self._stopped_at is not None:  # before it had begun
                    return []
                lines = self._output.decode("utf-8", "replace").strip().splitlines()
                errors = [line for line in lines if not line.startswith("py-spy>") and line]
                status = f"it ended with status {self._process.returncode}"
                raise SamplerFailed(f"py-spy failed: {errors[0] if errors else status}") from None
        # One that was slow to stop has stretched its last sample.
        return samples if self._stopped_at is None else _until(samples, self._stopped_at)


class PySpy:
    """Samples one process, with no gap between one chunk and the next."""

    def __init__(self, pid: int, native: bool) -> None:
        self.rate = FULL_RATE
        self.has_attached = False
        self._pid = pid
        self._native = native
        self._chunks: list[Chunk] = []
        self._failures = 0
        self._covered = 0

    @property
    def is_running(self) -> bool:
        return bool(self._chunks)

    def poll(self, wanted: bool) -> list[RawSample]:
        """Starts and stops chunks, and returns the samples of those that have ended."""
        samples = self._collect()
        newest = self._chunks[-1] if self._chunks else None
        since = newest.sampling_since if newest else None
        age = 0.0 if since is None else now_seconds() - since
        self.has_attached |= since is not None
        if age > 0.02:
            for chunk in self._chunks[:-1] if wanted else self._chunks:
                chunk.stop()
        length = NATIVE_CHUNK_SECONDS if self._native else CHUNK_SECONDS
        if wanted and (newest is None or (age > length and len(self._chunks) == 1)):
            try:
                self._chunks.append(Chunk(self._pid, self.rate, self._native))
            except OSError as error:
                raise SamplerFailed(f"py-spy could not be started: {error}") from error
        return samples

    def finish(self) -> list[RawSample]:
        """Stops sampling, and returns what is left. A py-spy that hangs is killed."""
        samples, asleep_seconds, deadline = [], 0.0, now_seconds() + LONGEST_FINISH_SECONDS
        for chunk in self._chunks:
            chunk.stop()
        while self._chunks and asleep_seconds < HUNG_SECONDS and now_seconds() < deadline:
            time.sleep(LOOK_SECONDS)
            with contextlib.suppress(SamplerFailed):
                samples += self._collect()
            if not any(chunk.is_working() for chunk in self._chunks):
                asleep_seconds += LOOK_SECONDS
        for chunk in self._chunks:
            chunk.kill()
        self._chunks.clear()
        return samples

    def _collect(self) -> list[RawSample]:
        over = [chunk.is_over() for chunk in self._chunks]
        if not over or not over[0]:
            return []
        try:
            samples = self._chunks.pop(0).samples()
        except SamplerFailed:
            self._failures += 1
            if self._failures >= MAX_FAILURES:
                raise
            return []
        # Where two chunks overlap, the later one counts.
        relieved = self._chunks[0].sampling_since if self._chunks else None
        if relieved is not None:
            samples = _until(samples, int(relieved * 1e9))
        covered, self._failures = self._covered, 0
        self._covered = max([covered, *(sample.end for sample in samples)])
        return [s._replace(start=max(s.start, covered)) for s in samples if s.end > covered]


def glance(pid: int) -> list[tuple[int, RawStack]]:
    """Returns the id and the stack of each Python thread as it is now, or none if they are torn."""
    options = "--pid", str(pid), "--json", "--nonblocking", "--full-filenames"
    try:
        dump = subprocess.run(
            [_executable(), "dump", *options], capture_output=True, timeout=HUNG_SECONDS
        )
        threads = json.loads(dump.stdout)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return []
    stacks = {
        thread["thread_id"]: tuple(_site(frame, frame["name"]) for frame in thread["frames"][::-1])
        for thread in threads
    }
    return [(thread, stack) for thread, stack in stacks.items() if _is_whole(stack)]


def read_trace(events: list[dict[str, Any]], zero: int) -> list[RawSample]:
    """Turns a trace into samples. Each lasts until the next change of its thread's stack."""
    stacks: dict[int, list[tuple[str, int, str]]] = {}
    changed: dict[int, int] = {}
    samples = []
    for event in events:
        thread, now = event["tid"], zero + event["ts"] * 1000
        stack = stacks.setdefault(thread, [])
        if now > changed.get(thread, now) and _is_whole(stack):
            samples.append(RawSample(changed[thread], now, thread, tuple(stack)))
        changed[thread] = now
        if event["ph"] == "B":
            stack.append(_site(event["args"], event["name"]))
        elif stack:
            stack.pop()
    return sorted(samples)


def _site(frame: dict[str, Any], function: str) -> tuple[str, int, str]:
    line = frame["line"] or 0
    return frame["filename"], line if 0 <= line < NO_LINE else 0, function


def _is_whole(stack: Sequence[tuple[str, int, str]]) -> bool:
    """Whether it has frames, and no name from memory that was reused while py-spy read it."""
    return bool(stack) and not any("\0" in file or "\0" in name for file, _, name in stack)


def _until(samples: list[RawSample], instant: int) -> list[RawSample]:
    return [s._replace(end=min(s.end, instant)) for s in samples if s.start < instant]


def _executable() -> str:
    """Finds the environment's own py-spy, whether or not the environment is on PATH."""
    folders = [sysconfig.get_path("scripts"), os.path.dirname(sys.executable)]
    folders += [sysconfig.get_path("scripts", f"{os.name}_user"), os.environ.get("PATH", "")]
    return shutil.which("py-spy", path=os.pathsep.join(folders)) or "py-spy"
