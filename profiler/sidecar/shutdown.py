"""Waits for sidecars to write their last samples, and ends those that hang."""

from __future__ import annotations

import time
from pathlib import Path

from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.system import is_locked
from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.options import SIDECAR_MODULE
from profiler.system import Process

LOOK_SECONDS = 0.01
QUICK_LOOKS = 30  # most sidecars have ended by then, and need not be searched for
# A sidecar hangs when it has slept, or computed, for this long. Waiting for a core is neither.
ASLEEP_SECONDS = 5
CPU_SECONDS = 10
LONGEST_SECONDS = 120  # for a disk that never answers
NOTICE_SECONDS = 10


def is_watched(folder: Path) -> bool:
    """Whether a capture's sidecar has more to write: until then it holds a lock on its file."""
    try:
        with open(folder / records.SIDECAR_FILE, "rb") as file:
            return is_locked(file)
    except OSError:
        return False


def wait_for_sidecars(folders: list[Path]) -> None:
    """Returns when the sidecar of each capture has written all that it ever will."""
    for _ in range(QUICK_LOOKS):
        if not any(map(is_watched, folders)):
            return
        time.sleep(LOOK_SECONDS)
    waits = [_Wait(folder) for folder in folders if is_watched(folder)]
    notice_at: float | None = time.monotonic() + NOTICE_SECONDS
    while waits:
        time.sleep(LOOK_SECONDS)
        waits = [wait for wait in waits if not wait.is_over()]
        if waits and notice_at is not None and time.monotonic() > notice_at:
            faults.say("waiting for the sidecar process to write its last samples")
            notice_at = None


class _Wait:
    """The wait for one sidecar that is slow to finish."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._processes = self._find()
        self._cpu_before = self._cpu_seconds()
        self._asleep_seconds = 0.0
        self._deadline = time.monotonic() + LONGEST_SECONDS

    def is_over(self) -> bool:
        """Takes one more look, and ends the sidecar if it hangs."""
        if not is_watched(self._folder):
            return True
        if not any(member.is_working() for member in _families(self._processes)):
            self._asleep_seconds += LOOK_SECONDS
        is_hung = (
            self._asleep_seconds > ASLEEP_SECONDS
            or self._cpu_seconds() - self._cpu_before > CPU_SECONDS
            or time.monotonic() > self._deadline
        )
        if is_hung:
            self._end()
        return is_hung

    def _end(self) -> None:
        for member in _families(self._find()):
            member.kill()
        faults.say("warning: the sidecar process hung and was ended; its last samples are missing")

    def _find(self) -> list[Process]:
        return [Process(pid) for pid in Process.started_with(SIDECAR_MODULE, str(self._folder))]

    def _cpu_seconds(self) -> float:
        return sum(process.cpu_seconds() for process in self._processes)


def _families(processes: list[Process]) -> list[Process]:
    return [member for process in processes for member in process.family()]
