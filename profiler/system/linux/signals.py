"""Holds back the command's signals, so that it can read each one and learn whom it was sent to.

The kernel does not say whom, so two processes that nobody knows by their pids tell it. The sentinel
is in the command's group, so it receives what that group does. Its parent, the monitor, has a
session of its own, so it receives only what is sent to every process. The monitor also passes on
SIGSTOP and SIGKILL, which the command cannot catch.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import os
import select
import signal
import socket
import time
from typing import Callable, Collection, Iterable, Iterator, Sequence

from profiler.system.linux.process import Process

_EVERY = {*range(1, 32), *range(signal.SIGRTMIN, signal.SIGRTMAX + 1)}
CATCHABLE = _EVERY - {signal.SIGKILL, signal.SIGSTOP}
STOPS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
QUITS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
GATHER_SECONDS = 0.05  # a scheduler signals the processes of a job one after another
TICK_SECONDS = 0.1
ANSWER_SECONDS = 10
MONITOR_NAME = b"signal-monitor"
_END = b"\0"  # of an answer, which has a byte for each signal
_SIGSET_BYTES = 128
_PR_SET_NAME = 15


class SignalQueue:
    """The signals that are pending for this process, which has blocked them."""

    def __init__(self) -> None:
        every = b"\xff" * _SIGSET_BYTES
        # Only for waiting: after a stop, `sigtimedwait` with a timeout can return garbage.
        self._descriptor: int = ctypes.CDLL(None).signalfd(-1, every, os.O_CLOEXEC)

    def fileno(self) -> int:
        return self._descriptor

    def take(self, ignored: Collection[int]) -> list[int]:
        """Takes the pending signals, but for our own and those from the ignored processes."""
        return [
            info.si_signo
            for info in iter(lambda: signal.sigtimedwait(CATCHABLE, 0), None)
            if info.si_pid not in (os.getpid(), *ignored)
            and not (info.si_signo == signal.SIGCHLD and info.si_code > 0)  # from the kernel
        ]

    def wait(self, seconds: float, ignored: Collection[int]) -> list[int]:
        """Takes the next signal, if it comes in time, with those that closely follow it."""
        select.select([self], [], [], seconds)
        numbers, deadline = self.take(ignored), time.monotonic() + GATHER_SECONDS
        while numbers and time.monotonic() < deadline:
            select.select([self], [], [], max(deadline - time.monotonic(), 0))
            later = self.take(ignored)
            if signal.SIGCONT in later:  # it cancels them, as in the kernel
                numbers = [number for number in numbers if number not in STOPS]
            numbers += later
        return numbers

    def close(self) -> None:
        os.close(self._descriptor)


@contextlib.contextmanager
def held() -> Iterator[SignalQueue]:
    """Blocks every signal while a job runs. Then only those to stop or quit are let in again.

    Any other was meant for the job, and must not cost its reports or its status.
    """
    mask, _ = _inherited()
    signal.pthread_sigmask(signal.SIG_BLOCK, CATCHABLE)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # where it is ignored, a child leaves no status
    with contextlib.closing(SignalQueue()) as queue:
        try:
            yield queue
        finally:
            queue.take(ignored=())
            signal.pthread_sigmask(signal.SIG_UNBLOCK, {*STOPS, *QUITS}.difference(mask))


def restore_inherited() -> None:
    """Gives the job's process the state that the command began with."""
    mask, ignores_children = _inherited()
    if ignores_children:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextlib.contextmanager
def by_default(number: int) -> Iterator[None]:
    """Lets a signal that this process sends itself in the block have its default effect."""
    if number not in CATCHABLE:
        yield
        return
    handler = signal.signal(number, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(number, handler)


@functools.lru_cache(maxsize=None)
def _inherited() -> tuple[Iterable[int], bool]:
    """Returns the blocked signals, and whether SIGCHLD was ignored, before the first job."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    return mask, signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN


class _Shared(ctypes.Structure):
    """What the monitor reads from memory that it shares with the command."""

    _fields_ = (("job", ctypes.c_int), ("is_stopped_for_job", ctypes.c_bool))


class SignalMonitor:
    """Starts the monitor and the sentinel, and asks them. Every signal must be blocked first."""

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
        """Returns the signals since the last call: those to our group, and those to all."""
        return [_ask(channel) for channel in self._channels]

    @contextlib.contextmanager
    def stopped_for_job(self) -> Iterator[None]:
        """Marks that the command stops only because the job has, and is to go on with it."""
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
    """What runs in the monitor and in the sentinel."""

    def __init__(self, shared: _Shared) -> None:
        self._shared = shared
        self._command = os.getpid()
        self._leads = os.getpgrp() == self._command
        self._sentinel = 0
        self._both_were_stopped = self._only_command_was_stopped = False

    def run(self, command: Sequence[str], sentinels: socket.socket, own: socket.socket) -> None:
        _name_after(command)
        self._sentinel = _spawn(lambda: self._answer(sentinels))
        os.setsid()
        self._answer(own, self._follow_stops)
        os.kill(self._sentinel, signal.SIGCONT)
        was_killed = os.WIFSIGNALED(os.waitpid(self._sentinel, 0)[1])
        if was_killed and Process(self._command).is_exiting():
            self._pass_to_group(signal.SIGKILL)

    def _answer(self, channel: socket.socket, tick: Callable[[], None] | None = None) -> None:
        """Tells the command which signals have come, each time that it asks, until it has gone."""
        for descriptor in Process(os.getpid()).descriptors():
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
        job = Process(self._shared.job)
        if not Process(self._command).is_stopped():
            self._both_were_stopped = self._only_command_was_stopped = False
        elif job.is_stopped() or job.is_held_by_debugger():
            self._both_were_stopped, self._only_command_was_stopped = True, False
        elif not self._only_command_was_stopped:  # a signal to both may be on its way to the job
            self._only_command_was_stopped = True
        elif self._both_were_stopped or self._shared.is_stopped_for_job:
            os.kill(self._command, signal.SIGCONT)
        else:
            os.kill(job.pid, signal.SIGSTOP)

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
    """Returns the signals that a process has received: none, if it does not answer."""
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
    ctypes.CDLL(None).prctl(_PR_SET_NAME, MONITOR_NAME, 0, 0, 0)
    title = b" ".join([MONITOR_NAME, *map(os.fsencode, command)])
    span = Process(os.getpid()).arguments_span()
    if span:
        ctypes.memmove(span.start, title[: len(span) - 1].ljust(len(span), b"\0"), len(span))
