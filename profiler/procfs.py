"""What /proc says of a process."""

from __future__ import annotations

import contextlib
import mmap
import os
from pathlib import Path
from typing import Iterator

# Fields of `stat`, counted from the state.
_FLAGS, _USER_TIME, _SYSTEM_TIME, _ARGUMENTS_ADDRESS = 6, 11, 12, 45
_PF_EXITING = 4


def state(pid: int) -> str | None:
    """Its letter in `ps`, such as "T" for stopped."""
    return _state(Path(f"/proc/{pid}"))


def is_alive(pid: int) -> bool:
    return state(pid) not in (None, "Z", "X")


def is_exiting(pid: int) -> bool:
    """Whether it has ended, or the kernel has begun to take it down."""
    fields = _stat(Path(f"/proc/{pid}"))
    return not fields or bool(int(fields[_FLAGS]) & _PF_EXITING)


def is_working(pid: int) -> bool:
    """Whether any of its threads runs, or waits for a core or a disk."""
    return any(_state(task) in ("R", "D") for task in _tasks(pid))


def cpu_seconds(pid: int) -> float:
    fields = _stat(Path(f"/proc/{pid}"))
    ticks = int(fields[_USER_TIME]) + int(fields[_SYSTEM_TIME]) if fields else 0
    return ticks / os.sysconf("SC_CLK_TCK")


def family(pid: int) -> Iterator[int]:
    """The process, and then its descendants."""
    yield pid
    for task in _tasks(pid):
        with contextlib.suppress(OSError):
            for child in (task / "children").read_text().split():
                yield from family(int(child))


def started_with(*arguments: str) -> list[int]:
    """The processes whose command line has these arguments in a row."""
    wanted, found = b"\0".join([b"", *map(os.fsencode, arguments), b""]), []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if wanted in Path(f"/proc/{name}/cmdline").read_bytes():
                found.append(int(name))
    return found


def descriptors(pid: int) -> list[int]:
    """Its open descriptors. Raises `OSError` where they cannot be seen."""
    return [int(name) for name in os.listdir(f"/proc/{pid}/fd")]


def arguments_address(pid: int) -> int:
    """Where its command line is in its memory, or 0."""
    fields = _stat(Path(f"/proc/{pid}"))
    return int(fields[_ARGUMENTS_ADDRESS]) if len(fields) > _ARGUMENTS_ADDRESS else 0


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


def nanoseconds_awake(pid: int, task: int) -> int:
    """How long the thread has run or been ready to, or 0 where the kernel does not say."""
    try:
        return sum(map(int, Path(f"/proc/{pid}/task/{task}/schedstat").read_bytes().split()[:2]))
    except OSError:
        return 0


def has_thread(pid: int, task: int) -> bool:
    return os.path.exists(f"/proc/{pid}/task/{task}")


def sleep_of(pid: int, task: int) -> str | None:
    """ "S", or "D" on a disk, where the thread sleeps and no other thread of the process runs."""
    sleep = _state(Path(f"/proc/{pid}/task/{task}"))
    if sleep not in ("S", "D"):
        return None
    with contextlib.suppress(OSError):
        if all(_state(other) != "R" for other in Path(f"/proc/{pid}/task").iterdir()):
            return sleep
    return None


def newest_child(pid: int, task: int) -> str | None:
    """The name of the last process that the thread has started, of those that live."""
    try:
        child = Path(f"/proc/{pid}/task/{task}/children").read_text().split()[-1]
        return os.fsdecode(Path(f"/proc/{child}/comm").read_bytes().strip())
    except (OSError, IndexError):
        return None


def _tasks(pid: int) -> list[Path]:
    try:
        return list(Path(f"/proc/{pid}/task").iterdir())
    except OSError:
        return []


def _state(task: Path) -> str | None:
    fields = _stat(task)
    return fields[0].decode() if fields else None


def _stat(task: Path) -> list[bytes]:
    try:
        return (task / "stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []
