"""Runs the job so that signals and the exit status behave as if the shell had started it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import select
import signal
import subprocess
from typing import Iterator, Mapping, Sequence

from paddle_compile_hooks.records import Exit

RELAYED = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
)
WITNESS_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1


def run(command: Sequence[str], environment: Mapping[str, str]) -> Exit:
    with _witness() as witnessed:
        job = subprocess.Popen(
            command, env=environment, close_fds=False, preexec_fn=_die_with_parent
        )

        def relay(number: int, frame: object) -> None:
            # Ctrl-C, or a kill of the whole group, has reached the job already.
            seen = select.select([witnessed], [], [], WITNESS_SECONDS)[0] and os.read(witnessed, 1)
            if not seen:
                job.send_signal(number)

        before = {number: signal.signal(number, relay) for number in RELAYED}
        try:
            return Exit(job.pid, job.wait())
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def exit_like(status: int) -> int:
    """Dies of the signal that the job died of: a shell or scheduler can tell the difference."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the job's core dump is the one to keep
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    return status


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


@contextlib.contextmanager
def _witness() -> Iterator[int]:
    """A process that nobody knows by its pid. It writes a byte for each signal to its group."""
    reading, writing = os.pipe()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, RELAYED)
    pid = os.fork()
    if pid == 0:
        try:
            _die_with_parent()
            os.closerange(0, 3)
            while True:
                os.write(writing, bytes([signal.sigwait(RELAYED)]))
        finally:
            os._exit(0)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    os.close(writing)
    try:
        yield reading
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(reading)
