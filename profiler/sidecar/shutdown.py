"""Waits for sidecars to write their last samples, and ends those that hang."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from paddle_compile_hooks.record.sidecar_launcher import WATCH_FILE
from paddle_compile_hooks.runtime import faults
from profiler.system import Process

LOOK_SECONDS = 0.01
QUICK_LOOKS, QUICK_LOOK_SECONDS = 100, 0.003  # most have ended by then, with no need of psutil
NEW_SECONDS = 2
# A sidecar hangs when it has slept, or computed, for this long. Waiting for a core is neither.
ASLEEP_SECONDS = 5
CPU_SECONDS = 10
LONGEST_SECONDS = 120  # for a disk that never answers
NOTICE_SECONDS = 10
HUNG = "warning: the sidecar process hung and was ended; its last samples are missing"


def sidecar_of(folder: Path) -> Process | None:
    """Returns a capture's sidecar, for as long as that has more to write."""
    for file in folder.glob(WATCH_FILE.format("*")):
        sidecar = Process(int(file.name.rpartition("-")[2]))
        # A killed one leaves its file, and its pid may be reused. A new one has no words yet.
        words = sidecar.command_line()
        with contextlib.suppress(FileNotFoundError):
            is_new = not words and time.time() - file.stat().st_mtime < NEW_SECONDS
            if sidecar.is_alive() and (is_new or any(folder.name in word for word in words)):
                return sidecar
    return None


def is_watched(folder: Path) -> bool:
    return sidecar_of(folder) is not None


def has_left(folder: Path) -> bool:
    """Whether the sidecar has said that it is done. One that was killed never does."""
    return not any(folder.glob(WATCH_FILE.format("*")))


def wait_for_sidecars(folders: list[Path]) -> None:
    """Returns when the sidecar of each capture has written all that it ever will."""
    for _ in range(QUICK_LOOKS):
        if all(map(has_left, folders)):
            return
        time.sleep(QUICK_LOOK_SECONDS)
    waits = [_Wait(folder) for folder in folders]
    notice_at: float | None = time.monotonic() + NOTICE_SECONDS
    while waits:
        time.sleep(LOOK_SECONDS)
        waits = [wait for wait in waits if not wait.is_over()]
        if waits and notice_at is not None and time.monotonic() > notice_at:
            faults.say("waiting for the sidecar process to write its last samples")
            notice_at = None


class _Wait:
    """The wait for one sidecar."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._cpu_before = self._asleep_seconds = 0.0
        self._deadline = time.monotonic() + LONGEST_SECONDS

    def is_over(self) -> bool:
        """Takes one more look, and ends the sidecar if it hangs."""
        sidecar = sidecar_of(self._folder)
        if sidecar is None:
            return True
        family, cpu_seconds = list(sidecar.family()), sidecar.behind_launcher().cpu_seconds()
        self._cpu_before = self._cpu_before or cpu_seconds
        if not any(member.is_working() for member in family):
            self._asleep_seconds += LOOK_SECONDS
        is_hung = (
            self._asleep_seconds > ASLEEP_SECONDS
            or cpu_seconds - self._cpu_before > CPU_SECONDS
            or time.monotonic() > self._deadline
        )
        if is_hung:
            for member in family:
                member.kill()
            faults.say(HUNG)
        return is_hung
