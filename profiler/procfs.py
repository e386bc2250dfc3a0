"""What /proc says of a process."""

from __future__ import annotations

import contextlib
import mmap
import os
from pathlib import Path
from typing import Iterator

# Fields of `stat`, counted from the state.
_FLAGS, _USER_TIME, _SYSTEM_TIME, _ARGUMENTS_ADDRESS, _EXIT_CODE = 6, 11, 12, 45, 49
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
    return sleep if sleep in ("S", "D") and not _running(pid) else None


def running_beside(pid: int, task: int) -> list[int] | None:
    """The threads that run while this one sleeps, or None if it does not sleep."""
    return _running(pid) if _state(Path(f"/proc/{pid}/task/{task}")) == "S" else None


def newest_child(pid: int, task: int) -> str | None:
    """The name of the last process that the thread has started, of those that live."""
    try:
        return name_of(int(Path(f"/proc/{pid}/task/{task}/children").read_text().split()[-1]))
    except (OSError, IndexError):
        return None


def name_of(pid: int) -> str | None:
    try:
        return os.fsdecode(Path(f"/proc/{pid}/comm").read_bytes().strip())
    except OSError:
        return None


def status_of_zombie(pid: int) -> int | None:
    """The status of a process that has ended and is not yet waited for. A signal is negative."""
    fields = _stat(Path(f"/proc/{pid}"))
    if fields[:1] != [b"Z"] or len(fields) <= _EXIT_CODE:
        return None
    code = int(fields[_EXIT_CODE])
    return -os.WTERMSIG(code) if os.WIFSIGNALED(code) else os.WEXITSTATUS(code)


def is_a_python_worker(pid: int) -> bool:
    """Whether it runs Python, and is not the tracker that `multiprocessing` starts for itself."""
    try:
        program, command = (
            os.readlink(f"/proc/{pid}/exe"),
            Path(f"/proc/{pid}/cmdline").read_bytes(),
        )
    except OSError:
        return False
    return os.path.basename(program).startswith("python") and b"_tracker import" not in command


def last_output(pid: int) -> float:
    """When anything was last written to its standard output or error, by the wall clock."""
    times = [0.0]
    for descriptor in 1, 2:
        with contextlib.suppress(OSError):
            times.append(os.stat(f"/proc/{pid}/fd/{descriptor}").st_mtime)
    return max(times)


def _running(pid: int) -> list[int]:
    return [int(task.name) for task in _tasks(pid) if _state(task) == "R"]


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
