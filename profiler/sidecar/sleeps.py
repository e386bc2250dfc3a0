"""Notes when the job's thread sleeps, and no other thread works for it."""

from __future__ import annotations

import time

from paddle_compile_hooks import records
from profiler import procfs

LONGEST_RECORD = 10**9  # nanoseconds; a wait that goes on is on record while it does


class Sleeps:
    def __init__(self, pid: int, emit: records.Emit) -> None:
        self._pid = pid
        self._emit = emit
        self._looked_at: int | None = None
        self._open: records.Blocked | None = None

    def look(self, task: int) -> None:
        """Each look stands for the time since the one before."""
        now, state = time.monotonic_ns(), procfs.sleep_of(self._pid, task)
        since = self._looked_at or now
        if state is None or (self._open and now - self._open.start > LONGEST_RECORD):
            self.close()
        if state is not None and self._open is None:
            child = procfs.newest_child(self._pid, task)
            self._open = records.Blocked(since, now, state == "D", child)
        elif self._open is not None:
            self._open = self._open._replace(end=now)
        self._looked_at = now

    def close(self) -> None:
        if self._open is not None:
            self._emit(self._open)
        self._open = self._looked_at = None
