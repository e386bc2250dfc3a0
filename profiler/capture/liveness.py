"""Whether the process of a capture, and its sidecar, still run."""

from __future__ import annotations

import contextlib
import platform
import time
from pathlib import Path

from paddle_compile_hooks.shared import records
from profiler.capture.record_file import RecordFile
from profiler.errors import ProfilerError
from profiler.procfs import is_alive

HEARTBEAT_SECONDS = 30  # a sidecar touches its file this often
SILENCE_SECONDS = 600  # long, since the clocks of two hosts may differ


def header_of(folder: Path) -> records.Process | None:
    with contextlib.suppress(ProfilerError):
        first = next(RecordFile(folder / records.JOB_FILE).read(), None)
        return first if isinstance(first, records.Process) else None
    return None


def is_running(folder: Path) -> bool:
    """For a capture with no end. Of a process on another host, only the files can tell."""
    header = header_of(folder)
    if (folder / records.EXIT_FILE).exists():
        return False
    if header is not None and header.host == platform.node():
        return is_alive(header.pid)
    return seconds_of_silence(folder) < SILENCE_SECONDS


def seconds_of_silence(folder: Path) -> float:
    return time.time() - max(file.stat().st_mtime for file in folder.iterdir())


def is_watched(folder: Path) -> bool:
    """Whether the process's sidecar has more to write: until then it holds a lock on its file."""
    import fcntl  # not on Windows, where a capture is only read

    try:
        with open(folder / records.SIDECAR_FILE, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
