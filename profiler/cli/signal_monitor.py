"""Two processes that tell the command whom a signal was sent to. The kernel does not say.

Nobody knows them by their pids. The sentinel is in the command's group, so it receives what that
group does. Its parent, the monitor, has a session of its own, so it receives only what is sent to
every process. The monitor also passes on SIGSTOP and SIGKILL, which the command cannot catch.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import select
import signal
import socket
from pathlib import Path
from typing import Callable, Iterator, Sequence

from profiler import procfs
from profiler.cli.signals import SignalQueue

NAME = b"signal-monitor"
TICK_SECONDS = 0.1
ANSWER_SECONDS = 10
_END = b"\0"  # of an answer, which has a byte for each signal
_PR_SET_NAME = 15


class _Shared(ctypes.Structure):
    """What the monitor reads from memory that it shares with the command."""

    _fields_ = (("job", ctypes.c_int), ("is_stopped_for_job", ctypes.c_bool))


class SignalMonitor:
    """The command's end. Every signal must be blocked when it is made."""

    def __init__(self, command: Sequence[str]) -> None:
        self._channels, far_ends = zip(socket.socketpair(), socket.socketpair())
        self._shared = _Shared.from_buffer(mmap.mmap(-1, ctypes.sizeof(_Shared)))
        monitor = _Monitor(self._shared)
        self.pid = _spawn(lambda: monitor.run(command, *far_ends))
        for channel in far_ends:
            channel.close()
        self.take()  # once they answer, both are in their places

    def watch(self, job: int) -> None:
        """Names the job. Its own process may call this, before its program runs."""
        self._shared.job = job

    def take(self) -> list[bytes]:
        """The signals since the last call: those to the command's group, and those to all."""
        return [_ask(channel) for channel in self._channels]

    @contextlib.contextmanager
    def stopped_for_job(self) -> Iterator[None]:
        """While the command stops because the job has. It is continued if the job is."""
        self._shared.is_stopped_for_job = True
        try:
            yield
        finally:
            self._shared.is_stopped_for_job = False

    def close(self) -> None:
        for channel in self._channels:
            channel.close()
        os.kill(self.pid, signal.SIGCONT)
        os.waitpid(self.pid, 0)


class _Monitor:
    def __init__(self, shared: _Shared) -> None:
        self._shared = shared
        self._command = os.getpid()
        self._leads = os.getpgrp() == self._command
        self._sentinel = 0
        self._both_were_stopped = self._were_at_odds = False

    def run(self, command: Sequence[str], sentinels: socket.socket, own: socket.socket) -> None:
        _name_after(command)
        self._sentinel = _spawn(lambda: self._answer(sentinels))
        os.setsid()
        self._answer(own, self._follow_stops)
        os.kill(self._sentinel, signal.SIGCONT)
        was_killed = os.WIFSIGNALED(os.waitpid(self._sentinel, 0)[1])
        if was_killed and procfs.is_exiting(self._command):
            self._pass_to_group(signal.SIGKILL)

    def _answer(self, channel: socket.socket, tick: Callable[[], None] | None = None) -> None:
        """Tells the command which signals have come, each time that it asks, until it has gone."""
        for descriptor in procfs.descriptors(os.getpid()):
            if descriptor != channel.fileno():
                with contextlib.suppress(OSError):
                    os.close(descriptor)
        queue, received = SignalQueue(), b""
        with contextlib.suppress(ConnectionError):
            while True:
                waited_for = [queue.fileno(), channel.fileno()]
                ready = select.select(waited_for, [], [], tick and TICK_SECONDS)[0]
                received += bytes(queue.take((self._shared.job, self._command, os.getppid())))
                if tick is not None:
                    tick()
                if channel.fileno() in ready:
                    if not channel.recv(1):
                        return
                    channel.sendall(received + _END)
                    received = b""

    def _follow_stops(self) -> None:
        """Keeps the command and the job stopped, or running, together."""
        if not self._shared.job:
            return
        with contextlib.suppress(ChildProcessError):
            if os.waitid(os.P_PID, self._sentinel, os.WSTOPPED | os.WNOHANG):
                self._pass_to_group(signal.SIGSTOP)
        job_runs = procfs.state(self._shared.job) not in ("T", "t")
        if procfs.state(self._command) != "T":
            self._both_were_stopped = self._were_at_odds = False
        elif not job_runs:
            self._both_were_stopped, self._were_at_odds = True, False
        elif not self._were_at_odds:  # a signal to both may have reached only one so far
            self._were_at_odds = True
        elif self._both_were_stopped or self._shared.is_stopped_for_job:
            os.kill(self._command, signal.SIGCONT)
        else:
            os.kill(self._shared.job, signal.SIGSTOP)

    def _pass_to_group(self, number: int) -> None:
        if self._leads and self._shared.job:
            with contextlib.suppress(OSError):  # the job has no group of its own
                os.killpg(self._shared.job, number)


def _spawn(work: Callable[[], None]) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            work()
        finally:
            os._exit(0)
    return pid


def _ask(channel: socket.socket) -> bytes:
    """A process that was killed, or does not answer, has seen nothing."""
    answer = b""
    channel.settimeout(ANSWER_SECONDS)
    with contextlib.suppress(OSError):
        channel.send(b"?")
        for part in iter(lambda: channel.recv(4096), b""):
            answer += part
            if answer.endswith(_END):
                break
    return answer.replace(_END, b"")


def _name_after(command: Sequence[str]) -> None:
    """Puts the job's command line in place of ours, so that `pkill -f` finds all of us or none."""
    ctypes.CDLL(None).prctl(_PR_SET_NAME, NAME, 0, 0, 0)
    size = len(Path("/proc/self/cmdline").read_bytes())
    title = b" ".join([NAME, *map(os.fsencode, command)])
    start = procfs.arguments_address(os.getpid())
    if start:
        ctypes.memmove(start, title[: size - 1].ljust(size, b"\0"), size)
