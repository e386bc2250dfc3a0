"""Whether the process of a capture still runs."""

from __future__ import annotations

import contextlib
import platform
import time
from pathlib import Path

from paddle_compile_hooks.shared import records
from profiler import system
from profiler.capture.record_file import RecordFile
from profiler.errors import ProfilerError

HEARTBEAT_SECONDS = 30  # a sidecar touches its file this often
SILENCE_SECONDS = 600  # long, since the clocks of two hosts may differ


def header_of(folder: Path) -> records.Process | None:
    with contextlib.suppress(ProfilerError):
        first = next(RecordFile(folder / records.JOB_FILE).read(), None)
        return first if isinstance(first, records.Process) else None
    return None


def is_running(folder: Path) -> bool:
    """Whether a capture with no end goes on. Of another host, only its files can tell."""
    header = header_of(folder)
    if (folder / records.EXIT_FILE).exists():
        return False
    if header is not None and header.host == platform.node():
        return system.Process(header.pid).is_alive()
    return seconds_of_silence(folder) < SILENCE_SECONDS


def seconds_of_silence(folder: Path) -> float:
    return time.time() - max(file.stat().st_mtime for file in folder.iterdir())
