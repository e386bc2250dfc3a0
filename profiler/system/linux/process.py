"""What /proc tells of a process and psutil does not: above all, what each thread is doing.

A `task` is the kernel's number for a thread.
"""

from __future__ import annotations

import contextlib
import os
import re
import struct
from pathlib import Path
from typing import Iterator

from profiler.system import portable
from profiler.system.portable import Sleep

# Fields of `stat`, counted from the state.
_FLAGS, _ARGUMENTS_ADDRESS, _EXIT_CODE = 6, 45, 49
_PF_EXITING = 4
_SLEEPS = {"S": Sleep.ORDINARY, "D": Sleep.ON_A_DISK}
_ACCEPTS = b"00010000"  # the flags of a Unix socket that listens
_PRIVATE_SOCKET = re.compile(rb"^@|/pymp-")
_PTHREAD_BYTES = 1024  # of glibc's `struct pthread`, which holds the task

# The system calls of x86-64 in which a thread waits.
_ON_A_DESCRIPTOR = {0, 1, 19, 20, 42, 44, 45, 46, 47}  # read, write, connect and the like
_POLLING = {7, 271}  # poll and ppoll
_LOCKING = {72, 73}  # fcntl and flock
_ACCEPTING = {43, 288}


class Process(portable.Process):
    def family(self) -> Iterator[Process]:
        """Yields the process, and then its descendants. psutil would read every process for it."""
        yield Process(self.pid)
        for task in self._tasks():
            for child in self._children(task):
                yield from child.family()

    def children(self) -> set[Process]:
        """Returns its descendants, but for ourselves: a container's first process adopts us."""
        _, *descendants = self.family()
        return set(descendants) - set(Process(os.getpid()).family())

    def is_working(self) -> bool:
        """Whether any of its threads runs, or waits for a core or a disk."""
        return any(self._state(task) in ("R", "D") for task in self._tasks())

    def nanoseconds_waited(self) -> int | None:
        """Returns how long the main thread has been ready to run, with no core free."""
        times = self._read("schedstat").split()
        return int(times[1]) if times else None

    def status_of_zombie(self) -> int | None:
        """Returns its status, if it has ended and is not yet waited for. A signal is negative."""
        fields = self._stat()
        if fields[:1] != [b"Z"] or len(fields) <= _EXIT_CODE:
            return None
        code = int(fields[_EXIT_CODE])
        return -os.WTERMSIG(code) if os.WIFSIGNALED(code) else os.WEXITSTATUS(code)

    def last_output(self) -> float:
        """Returns when it last wrote to its standard output or error, by the wall clock."""
        times = [0.0]
        for descriptor in 1, 2:
            with contextlib.suppress(OSError):
                times.append(os.stat(self.path_of(descriptor)).st_mtime)
        return max(times)

    def read_memory(self, address: int, size: int) -> bytes:
        """Raises `OSError` at a bad address. After the process's `exec`, it returns no bytes."""
        return os.pread(self.memory, size, address)

    # Its threads

    def has_thread(self, task: int) -> bool:
        return os.path.exists(f"/proc/{self.pid}/task/{task}")

    def task_of(self, thread: int, known_thread: int, known_task: int) -> int:
        """Returns the task of a Python thread's id, or 0. A known one shows where that is kept."""
        with contextlib.suppress(OSError, ValueError, OverflowError, struct.error):
            known = memoryview(self.read_memory(known_thread, _PTHREAD_BYTES)).cast("i")
            offset = 4 * known.tolist().index(known_task)
            return int(struct.unpack("i", self.read_memory(thread + offset, 4))[0])
        return 0

    def sleep_of(self, task: int) -> Sleep | None:
        """Returns how the thread sleeps, or None if it or any other thread runs."""
        sleep = _SLEEPS.get(self._state(task))
        return None if sleep is None or self._running() else sleep

    def running_beside(self, task: int) -> list[int] | None:
        """Returns the threads that run while this one sleeps, or None if it does not sleep."""
        return self._running() if self._state(task) == "S" else None

    def nanoseconds_awake(self, task: int) -> int:
        """Returns how long the thread has run or been ready to, or 0 if that is not counted."""
        return sum(map(int, self._read(f"task/{task}/schedstat").split()[:2]))

    def nanoseconds_run(self, task: int) -> int:
        """Returns how long the thread has run, or 0 if that is not counted."""
        return sum(map(int, self._read(f"task/{task}/schedstat").split()[:1]))

    def newest_child(self, task: int) -> str | None:
        """Returns the name of the last process that the thread has started, of those that live."""
        children = self._children(task)
        return children[-1].name() if children else None

    def listening_sockets(self) -> set[int]:
        """Returns its TCP ports and the Unix sockets that it serves, which psutil cannot tell.

        Libraries such as CUDA and `multiprocessing` listen too, with no path or a private one.
        """
        rows = (line.split() for line in self._read("net/unix").splitlines()[1:])
        served = {
            f"socket:[{int(row[6])}]"
            for row in rows
            if len(row) > 7 and row[3] == _ACCEPTS and not _PRIVATE_SOCKET.search(row[7])
        }
        ports = super().listening_sockets()
        with contextlib.suppress(OSError):
            ports.update(each for each in self.descriptors() if self.target_of(each) in served)
        return ports

    def awaited_by(self, task: int) -> tuple[str | None, str | None]:
        """Returns the kind and the name of what a sleeping thread waits for, where known."""
        from paddle_compile_hooks.shared import records  # too slow to import for every launch

        call, descriptor = self._system_call(task)
        if call in _ACCEPTING:
            return records.A_CLIENT, None
        if descriptor is None:
            return None, None
        target = self.target_of(descriptor)
        if call in _LOCKING:
            return records.A_FILE_LOCK, target
        if descriptor == 0:
            return records.A_CLIENT, None
        if target.startswith("pipe:") or Path(target).is_fifo():
            return records.A_PIPE, None if target.startswith("pipe:") else target
        for socket, peer in self.tcp_peers().items():
            if self.target_of(socket) == target:  # a socket may have several descriptors
                return (records.A_HOST, peer) if peer else (records.A_CLIENT, None)
        return None, None

    # For this package alone

    def is_stopped(self) -> bool:
        """Whether a signal has stopped it."""
        return self._state(self.pid) == "T"

    def is_held_by_debugger(self) -> bool:
        return self._state(self.pid) == "t"

    def is_exiting(self) -> bool:
        """Whether it has ended, or the kernel has begun to take it down."""
        fields = self._stat()
        return not fields or bool(int(fields[_FLAGS]) & _PF_EXITING)

    def arguments_span(self) -> range:
        """Returns the addresses of its command line. There are none where those are hidden."""
        edges = self._stat()[_ARGUMENTS_ADDRESS : _ARGUMENTS_ADDRESS + 2]
        return range(*map(int, edges or [b"0"]))

    def descriptors(self) -> list[int]:
        """Returns its open descriptors. Raises `OSError` where they cannot be seen."""
        return [int(name) for name in os.listdir(f"/proc/{self.pid}/fd")]

    def path_of(self, descriptor: int) -> str:
        return f"/proc/{self.pid}/fd/{descriptor}"

    def target_of(self, descriptor: int) -> str:
        """Returns the file's path, or a name such as `pipe:[7]`; nothing if it is closed."""
        with contextlib.suppress(OSError):
            return os.readlink(self.path_of(descriptor))
        return ""

    def _system_call(self, task: int) -> tuple[int | None, int | None]:
        """Returns the call that a sleeping thread is in, and the descriptor that it waits on."""
        with contextlib.suppress(OSError, ValueError, OverflowError, struct.error):
            number, first, *_ = self._read(f"task/{task}/syscall").split()
            call, argument = int(number) if os.uname().machine == "x86_64" else None, int(first, 16)
            if call in _POLLING:  # its argument points to a list of them
                return call, struct.unpack("i", self.read_memory(argument, 4))[0]
            return call, argument if call in _ON_A_DESCRIPTOR | _LOCKING else None
        return None, None

    def _children(self, task: int) -> list[Process]:
        return [Process(int(pid)) for pid in self._read(f"task/{task}/children").split()]

    def _running(self) -> list[int]:
        return [task for task in self._tasks() if self._state(task) == "R"]

    def _tasks(self) -> list[int]:
        try:
            return [int(name) for name in os.listdir(f"/proc/{self.pid}/task")]
        except OSError:
            return []

    def _state(self, task: int) -> str:
        """Returns the thread's letter in `ps`; nothing if it has ended."""
        return b"".join(self._stat(f"task/{task}/stat")[:1]).decode()

    def _stat(self, name: str = "stat") -> list[bytes]:
        return self._read(name).rpartition(b")")[2].split()

    def _read(self, name: str) -> bytes:
        try:
            with open(f"/proc/{self.pid}/{name}", "rb", buffering=0) as file:
                return file.read()
        except OSError:
            return b""
