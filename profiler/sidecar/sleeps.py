"""Notes when the job's thread sleeps, and no other thread works for it."""

from __future__ import annotations

import time
from typing import NamedTuple

from paddle_compile_hooks.shared import records
from profiler import procfs

LONGEST_RECORD = 10**9  # nanoseconds; a wait that goes on is on record while it does
BRIEF_WAKING = 2 * 10**6  # a loop that polls wakes for less than this


class _Look(NamedTuple):
    time: int
    task: int
    awake: int  # the thread's total so far


class Sleeps:
    def __init__(self, pid: int, emit: records.Emit) -> None:
        self._pid = pid
        self._emit = emit
        self._last: _Look | None = None
        self._open: records.Blocked | None = None

    def look(self, task: int) -> None:
        """A look stands for the time since the one before, minus what the thread was awake."""
        now, state = time.monotonic_ns(), procfs.sleep_of(self._pid, task)
        awake = procfs.nanoseconds_awake(self._pid, task)
        is_known = self._last is not None and self._last.task == task
        before = self._last if self._last and is_known else _Look(now, task, awake)
        worked = awake - before.awake
        is_long = self._open is not None and now - self._open.start > LONGEST_RECORD
        if state is None or is_long or not is_known or worked > BRIEF_WAKING:
            self.close()
        if state is not None and self._open is None:
            since, child = min(before.time + worked, now), procfs.newest_child(self._pid, task)
            self._open = records.Blocked(since, now, state == "D", child)
        elif self._open is not None:
            self._open = self._open._replace(end=now)
        self._last = _Look(now, task, awake)

    def close(self) -> None:
        if self._open is not None:
            self._emit(self._open)
        self._open = self._last = None
