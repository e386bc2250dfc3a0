"""What /proc says of a process."""

from __future__ import annotations

import contextlib
import mmap
import os
from pathlib import Path


def is_alive(pid: int) -> bool:
    return _state(Path(f"/proc/{pid}")) not in (None, "Z", "X")


def resident_bytes(pid: int) -> int | None:
    try:
        return int(Path(f"/proc/{pid}/statm").read_bytes().split()[1]) * mmap.PAGESIZE or None
    except (OSError, IndexError):
        return None


def nanoseconds_waited(pid: int) -> int | None:
    """How long the main thread has been ready to run, with no core free."""
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_bytes().split()[1])
    except (OSError, IndexError):
        return None


def sleep_of(pid: int, task: int) -> str | None:
    """ "S", or "D" on a disk, where the thread sleeps and no other thread of the process runs."""
    state = _state(Path(f"/proc/{pid}/task/{task}"))
    if state not in ("S", "D"):
        return None
    with contextlib.suppress(OSError):
        if all(_state(other) != "R" for other in Path(f"/proc/{pid}/task").iterdir()):
            return state
    return None


def newest_child(pid: int, task: int) -> str | None:
    """The name of the last process that the thread has started, of those that live."""
    try:
        child = Path(f"/proc/{pid}/task/{task}/children").read_text().split()[-1]
        return os.fsdecode(Path(f"/proc/{child}/comm").read_bytes().strip())
    except (OSError, IndexError):
        return None


def _state(task: Path) -> str | None:
    try:
        return (task / "stat").read_bytes().rpartition(b")")[2].split()[0].decode()
    except (OSError, IndexError):
        return None
