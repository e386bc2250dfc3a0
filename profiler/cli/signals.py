"""Holds back the command's signals, so that it can read each one and do as the job does."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import select
import signal
import time
from typing import Collection, Iterable, Iterator

from paddle_compile_hooks.record.journal import EVERY_SIGNAL

CATCHABLE = frozenset(EVERY_SIGNAL) - {signal.SIGKILL, signal.SIGSTOP}
STOPS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
QUITS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
GATHER_SECONDS = 0.05  # a scheduler signals the processes of a job one after another
_SIGSET_BYTES = 128


class SignalQueue:
    """The signals that are pending for this process, which has blocked them."""

    def __init__(self) -> None:
        every = b"\xff" * _SIGSET_BYTES
        # Only for waiting: after a stop, `sigtimedwait` with a timeout can return garbage.
        self._descriptor: int = ctypes.CDLL(None).signalfd(-1, every, os.O_CLOEXEC)

    def fileno(self) -> int:
        return self._descriptor

    def take(self, ignored: Collection[int]) -> list[int]:
        """The pending ones, less our own and those that the ignored processes have sent."""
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
    """The blocked signals, and whether SIGCHLD was ignored, before the first job."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    return mask, signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN
