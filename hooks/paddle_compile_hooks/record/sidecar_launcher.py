"""Starts the sidecar, the process that samples this one."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import weakref

from paddle_compile_hooks.runtime import system
from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.options import (
    ENVIRONMENT_VARIABLE,
    PATH_VARIABLES,
    SIDECAR_MODULE,
    Options,
)

READY = b"ready"
STARTUP_SECONDS = 10


class SidecarLauncher:
    """Starts the sidecar. That of a job which may end soon gives no answer to wait for."""

    def __init__(self, folder: str, options: Options, may_end_soon: bool) -> None:
        with contextlib.ExitStack() as opened:
            # The sidecar inherits this lock, so it is held for just as long as the sidecar lives.
            lock = opened.enter_context(open(os.path.join(folder, records.SIDECAR_FILE), "ab"))
            with contextlib.suppress(OSError):  # some shared file systems have no locks
                system.lock(lock)
            # Opened here, it can be read even where the sidecar may not attach.
            inherited: list[object] = [opened.enter_context(system.own_memory()), lock]
            if not may_end_soon:
                ours, theirs = map(opened.enter_context, socket.socketpair())
                self._answer = _Descriptor(system.duplicate(ours))
                weakref.finalize(self, self._answer.close)
                inherited.append(theirs)
            passed = list(map(system.duplicate, inherited))
            for descriptor in passed:
                opened.callback(os.close, descriptor)
            sidecar = [options.python, "-m", SIDECAR_MODULE, folder, options.dumps()]
            sidecar += map(str, [os.getpid(), *passed])
            self.pid = system.start_detached(sidecar, _environment(options), passed, may_end_soon)
        system.allow_sampling_by(self.pid)

    def why_not_sampling(self) -> str | None:
        """Waits until py-spy has attached, or has failed to. Call this once."""
        if not self._answer.is_ours():
            return "the script has closed the connection to the sidecar process"
        with socket.socket(fileno=self._answer.number) as connection:
            readable = select.poll()
            readable.register(connection, select.POLLIN)
            readable.poll(STARTUP_SECONDS * 1000)
            # A later answer now fails, and so tells the sidecar that it is not to sample.
            connection.shutdown(socket.SHUT_RD)
            answer = connection.recv(4096)
        if answer == READY:
            return None
        return answer.decode("utf-8", "replace") or "the sidecar process did not start in time"


class _Descriptor:
    """One that the script may close, as a daemon does. Its number then goes to another file."""

    def __init__(self, number: int) -> None:
        self.number, self._status = number, os.fstat(number)

    def is_ours(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self.number), self._status)
        except OSError:
            return False

    def close(self) -> None:
        if self.is_ours():
            os.close(self.number)


def _environment(options: Options) -> dict[str, str]:
    """Returns the job's environment with our own Python's paths, which the job may have changed."""
    kept = {k: v for k, v in os.environ.items() if k not in (ENVIRONMENT_VARIABLE, *PATH_VARIABLES)}
    return {**kept, **dict(options.python_paths)}
