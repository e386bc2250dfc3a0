"""Notes when the job's thread sleeps, and no other thread works for it."""

from __future__ import annotations

import time
from typing import NamedTuple

from paddle_compile_hooks.shared import records
from profiler import procfs
from profiler.sidecar import syscalls

LONGEST_RECORD = 10**9  # nanoseconds; a wait that goes on is on record while it does
BRIEF_WAKING = 2 * 10**6  # a loop that polls wakes for less than this
WORTH_ASKING = 10**8  # what a shorter sleep waits for is not looked up


class _Look(NamedTuple):
    time: int
    task: int
    awake: int  # the thread's total so far


class Sleeps:
    def __init__(self, pid: int, emit: records.Emit, memory: int) -> None:
        self.is_listening = False  # at the last sleep that was looked into
        self._pid = pid
        self._memory = memory
        self._asleep_since: int | None = None
        self._is_looked_into = False
        self._emit = emit
        self._last: _Look | None = None
        self._open: records.Blocked | None = None

    @property
    def asleep_seconds(self) -> float:
        """How long the thread has slept by now, but for brief wakings."""
        since = self._asleep_since
        return 0 if since is None else (time.monotonic_ns() - since) / 1e9

    def look(self, task: int) -> None:
        """A look stands for the time since the one before, minus what the thread was awake."""
        now, state = time.monotonic_ns(), procfs.sleep_of(self._pid, task)
        awake = procfs.nanoseconds_awake(self._pid, task)
        is_known = self._last is not None and self._last.task == task
        before = self._last if self._last and is_known else _Look(now, task, awake)
        worked = awake - before.awake
        is_long = self._open is not None and now - self._open.start > LONGEST_RECORD
        has_woken = state is None or not is_known or worked > BRIEF_WAKING
        since = None if worked > BRIEF_WAKING or not is_known else self._asleep_since
        if has_woken or is_long:
            self.close()
        self._asleep_since = since or (now if state else None)
        if state is not None and self._open is None:
            since, child = min(before.time + worked, now), procfs.newest_child(self._pid, task)
            self._open = records.Blocked(since, now, state == "D", child)
        elif self._open is not None:
            self._open = self._open._replace(end=now)
            if not self._is_looked_into and self.asleep_seconds * 1e9 > WORTH_ASKING:
                self._look_into(task)
        self._last = _Look(now, task, awake)

    def close(self) -> None:
        if self._open is not None:
            self._emit(self._open)
        self._open = self._last = self._asleep_since = None
        self._is_looked_into = False

    def _look_into(self, task: int) -> None:
        assert self._open is not None
        kind, name = syscalls.awaited_by(self._pid, task, self._memory)
        self.is_listening, self._is_looked_into = syscalls.is_listening(self._pid), True
        self._open = self._open._replace(kind=kind, name=name, is_listening=self.is_listening)
