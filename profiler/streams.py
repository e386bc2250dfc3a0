"""Lets go of the job's streams, since a pipe stays open for as long as anyone holds it."""

from __future__ import annotations

import contextlib
import os
import stat
import time

from profiler import procfs

LOOK_SECONDS = 0.25
STANDARD_OUTPUT, STANDARD_ERROR = 1, 2


class SharedPipes:
    """Those of our standard output and error that are pipes, and that the job has as well."""

    def __init__(self, job: int) -> None:
        self._job = job
        self._names: set[str] = set()
        if is_pipe(STANDARD_ERROR):  # a terminal or a file is kept, whatever the job does
            pipes = filter(is_pipe, (STANDARD_OUTPUT, STANDARD_ERROR))
            self._names = {os.readlink(f"/proc/self/fd/{pipe}") for pipe in pipes}
        self._next_look = 0.0
        self._were_dropped = False

    def are_dropped(self) -> bool:
        """True once: when the job runs on, and neither it nor a descendant holds any of them."""
        if not self._names or time.monotonic() < self._next_look:
            return False
        self._next_look = time.monotonic() + LOOK_SECONDS
        is_held = any(map(self._holds_one, procfs.family(self._job)))
        are_dropped = not is_held and not procfs.is_exiting(self._job)
        # It takes two looks, since a job may be moving them about, or about to exit.
        is_sure, self._were_dropped = are_dropped and self._were_dropped, are_dropped
        if is_sure:
            self._names.clear()
        return is_sure

    def _holds_one(self, pid: int) -> bool:
        try:
            for descriptor in procfs.descriptors(pid):
                with contextlib.suppress(FileNotFoundError):
                    if os.readlink(f"/proc/{pid}/fd/{descriptor}") in self._names:
                        return True
        except OSError as error:
            return isinstance(error, PermissionError)  # it may, for all that we can see
        return False


def is_pipe(descriptor: int) -> bool:
    """Whether this process was started with a pipe or a socket of that number."""
    try:
        mode = os.fstat(descriptor).st_mode
    except OSError:
        return False
    # Where a stream was closed, a socket of our own may have its number.
    return os.get_inheritable(descriptor) and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


def close_inherited() -> None:
    """Gives up every descriptor that this process was started with, but for standard error."""
    for descriptor in procfs.descriptors(os.getpid()):
        with contextlib.suppress(OSError):  # that of the listing itself
            # What Python opens is not inheritable.
            if descriptor != STANDARD_ERROR and os.get_inheritable(descriptor):
                redirect(descriptor)


def log_of(job: int) -> str:
    """A path of the file to which the job has sent both its streams, or else of the null device."""
    output, error = (f"/proc/{job}/fd/{each}" for each in (STANDARD_OUTPUT, STANDARD_ERROR))
    with contextlib.suppress(OSError):
        if os.path.isfile(error) and os.path.samefile(output, error) and os.access(error, os.W_OK):
            return error
    return os.devnull


def redirect(descriptor: int, path: str = os.devnull) -> None:
    """Points one of our descriptors at the end of a file, if that can be opened."""
    with contextlib.suppress(OSError):
        file = os.open(path, os.O_WRONLY | os.O_APPEND)
        os.dup2(file, descriptor)
        os.close(file)
