"""Starts the sidecar, the process that samples this one."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import select
import socket
import subprocess
import sys

from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.options import (
    ENVIRONMENT_VARIABLE,
    PATH_VARIABLES,
    SIDECAR_MODULE,
    Options,
)

READY = b"ready"
STARTUP_SECONDS = 10
SHORT_LIFE_SECONDS = 0.3
_PR_SET_PTRACER = 0x59616D61

# The shell exits at once, so the sidecar is no child for the script's `os.wait()`.
_AT_ONCE = '"$@" >/dev/null & echo $!'
_IF_STILL_ALIVE = (
    f'(sleep {SHORT_LIFE_SECONDS}; [ -d /proc/$PPID ] && exec "$@") >/dev/null & echo $!'
)


class SidecarLauncher:
    """Starts the sidecar. That of a job which may end soon gives no answer to wait for."""

    def __init__(self, folder: str, options: Options, may_end_soon: bool) -> None:
        with contextlib.ExitStack() as opened:
            # The sidecar inherits this lock, so it is held for just as long as the sidecar lives.
            lock = opened.enter_context(open(os.path.join(folder, records.SIDECAR_FILE), "ab"))
            with contextlib.suppress(OSError):  # some shared file systems have no locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            # Opened here, it can be read even where the sidecar may not attach.
            memory = opened.enter_context(open(_own_memory(), "rb"))
            inherited = [memory.fileno(), lock.fileno()]
            if not may_end_soon:
                ours, theirs = map(opened.enter_context, socket.socketpair())
                self._answer = fcntl.fcntl(ours, fcntl.F_DUPFD_CLOEXEC, 3)
                self._answer_status = os.fstat(self._answer)
                inherited.append(theirs.fileno())
            descriptors = [_copy(each, opened) for each in inherited]
            sidecar = [options.python, "-m", SIDECAR_MODULE, folder, options.dumps()]
            started = subprocess.run(
                ["/bin/sh", "-c", _IF_STILL_ALIVE if may_end_soon else _AT_ONCE, "sh",
                 *sidecar, str(os.getpid()), *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if sys.__stderr__ else subprocess.DEVNULL,
                env=_environment(options),
                cwd="/",
                pass_fds=descriptors,
                start_new_session=True,
                check=True,
            )  # fmt: skip
        self.pid = int(started.stdout)
        allow_sampling_by(self.pid)

    def why_not_sampling(self) -> str | None:
        """Waits until py-spy has attached, or has failed to. Call this once."""
        if not self._still_has_socket():
            return "the script has closed the connection to the sidecar process"
        with socket.socket(fileno=self._answer) as connection:
            readable = select.poll()
            readable.register(connection, select.POLLIN)
            readable.poll(STARTUP_SECONDS * 1000)
            # A later answer now fails, and so tells the sidecar that it is not to sample.
            connection.shutdown(socket.SHUT_RD)
            answer = connection.recv(4096)
        if answer == READY:
            return None
        return answer.decode("utf-8", "replace") or "the sidecar process did not start in time"

    def _still_has_socket(self) -> bool:
        """A daemon closes all its descriptors, and their numbers go to other files."""
        try:
            return os.path.samestat(os.fstat(self._answer), self._answer_status)
        except OSError:
            return False


def allow_sampling_by(pid: int) -> None:
    """Where Yama lets only a process's ancestors read it, this lets that one and its children."""
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, ctypes.c_ulong(pid), 0, 0, 0)


def _copy(descriptor: int, opened: contextlib.ExitStack) -> int:
    """Copies a descriptor to a number above 2, which closed standard streams may leave free."""
    copy = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
    opened.callback(os.close, copy)
    return copy


def _environment(options: Options) -> dict[str, str]:
    """The job may have set Python's paths for another Python, or past our packages."""
    kept = {k: v for k, v in os.environ.items() if k not in (ENVIRONMENT_VARIABLE, *PATH_VARIABLES)}
    return {**kept, **dict(options.python_paths)}


def _own_memory() -> str:
    """A process that has made itself undumpable may not read even its own."""
    return "/proc/self/mem" if os.access("/proc/self/mem", os.R_OK) else os.devnull
