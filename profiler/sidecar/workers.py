"""Follows whoever works while the job's thread sleeps: another thread, or a child process."""

from __future__ import annotations

import collections
import contextlib
import os
import struct
import time
from typing import Sequence

from paddle_compile_hooks.shared import records
from profiler import procfs
from profiler.analysis.stacks.activities import waits_outside
from profiler.analysis.stacks.samples import grouped
from profiler.sidecar.follower import Follower
from profiler.sidecar.pyspy import PySpy, RawSample, SamplerFailed
from profiler.sidecar.writer import Writer

LOOK_SECONDS = 0.2  # at the children
HANG_SECONDS = 2  # a child that sleeps as long as this, while the job waits, is sampled too
RATE = 20
MAX_SIGHTINGS = 500
_THREAD_BYTES = 1024  # of glibc's `struct pthread`, which holds the kernel's id


class Threads:
    """Picks, of the other threads' samples, those of the thread that the job may be waiting for."""

    def __init__(self, pid: int, memory: int, job: Follower, writer: Writer) -> None:
        self._pid, self._memory, self._job, self._writer = pid, memory, job, writer
        # While the job's thread slept: when, and the threads that were running.
        self._sightings: collections.deque[tuple[int, list[int]]]
        self._sightings = collections.deque(maxlen=MAX_SIGHTINGS)

    def look(self) -> None:
        running = procfs.running_beside(self._pid, self._job.task)
        if running is not None:
            self._sightings.append((time.monotonic_ns(), running))

    def add(self, samples: Sequence[RawSample], watched: set[int]) -> None:
        others = grouped((s for s in samples if s.thread not in watched), lambda s: s.thread)
        if not others:
            return
        start, end = min(s.start for s in samples), max(s.end for s in samples)
        seen = [running for instant, running in self._sightings if start <= instant <= end]
        counts = collections.Counter(task for running in seen for task in running)
        runs = {thread: counts[self._task_of(thread)] for thread in others}
        busiest = max(runs, key=runs.__getitem__)
        waiting = [own for own in others.values() if waits_outside(own[-1].stack)]
        if 2 * runs[busiest] > len(seen):
            self._writer.add_worker_samples(others[busiest], is_working=True)
        elif seen and len(waiting) == 1:
            self._writer.add_worker_samples(waiting[0], is_working=False)

    def _task_of(self, thread: int) -> int:
        """The kernel's id of a Python thread. The job's first thread shows where that is kept."""
        first = self._job.first_thread
        with contextlib.suppress(OSError, ValueError, OverflowError, struct.error):
            if first is not None:
                known, asked = (
                    os.pread(self._memory, _THREAD_BYTES, at) for at in (first.id, thread)
                )
                index = memoryview(known).cast("i").tolist().index(first.task or 0)
                return int(struct.unpack_from("i", asked, 4 * index)[0])
        return 0


class Children:
    """Notes the children that have died, and samples one while the job sleeps."""

    def __init__(self, pid: int, writer: Writer, may_sample: bool) -> None:
        self._pid, self._writer, self._may_sample = pid, writer, may_sample
        self._next_look = 0.0
        self._dead: set[int] = set()
        self._refused: set[int] = set()
        self._child: int | None = None
        self._spy: PySpy | None = None
        self._is_working = False

    def update(self, asleep_seconds: float) -> None:
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + LOOK_SECONDS
            self._look(asleep_seconds)
        if self._spy is not None:
            try:
                self._keep(self._spy.poll(wanted=True))
            except SamplerFailed:  # as where the system lets us read only the job itself
                self._refused.add(self._child or 0)
                self.close()

    def close(self) -> None:
        if self._spy is not None:
            self._keep(self._spy.finish())
        self._spy = self._child = None

    def _look(self, asleep_seconds: float) -> None:
        # A job that is the first process of a container adopts the sidecar.
        children = set(procfs.family(self._pid)) - {self._pid, *procfs.family(os.getpid())}
        for child in children - self._dead:
            status = procfs.status_of_zombie(child)
            if status:
                self._dead.add(child)
                name = procfs.name_of(child) or "?"
                self._writer.emit(records.ChildDied(time.monotonic_ns(), child, name, status))
        if asleep_seconds < LOOK_SECONDS or not self._may_sample:
            return self.close()
        pythons = sorted(filter(procfs.is_a_python_worker, children - self._refused))
        working = list(filter(procfs.is_working, pythons))
        chosen = working or (pythons if len(pythons) == 1 and asleep_seconds > HANG_SECONDS else [])
        if self._child not in (chosen or pythons):
            self.close()
        if chosen and self._spy is None:
            self._child, self._spy = chosen[0], PySpy(chosen[0], native=False)
            self._spy.rate = RATE
        self._is_working |= self._child in working
        return None

    def _keep(self, samples: list[RawSample]) -> None:
        """A child's main thread is the one that changes most, or else has the deepest stack."""
        if samples:
            threads = grouped(samples, lambda sample: sample.thread).values()
            busiest = max(threads, key=lambda own: (len(own), len(own[0].stack)))
            self._writer.add_worker_samples(busiest, self._is_working)
            self._is_working = False
