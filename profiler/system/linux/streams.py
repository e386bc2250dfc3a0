"""Lets go of the job's streams, since a pipe stays open for as long as anyone holds it."""

from __future__ import annotations

import contextlib
import os
import stat
import time

from profiler.system.linux.process import Process

LOOK_SECONDS = 0.25
STANDARD_OUTPUT, STANDARD_ERROR = 1, 2


class SharedPipes:
    """Those of our standard output and error that are pipes, and that the job has as well."""

    def __init__(self, job: Process) -> None:
        self._job = job
        self._names: set[str] = set()
        if is_pipe(STANDARD_ERROR):  # a terminal or a file is kept, whatever the job does
            pipes = filter(is_pipe, (STANDARD_OUTPUT, STANDARD_ERROR))
            self._names = set(map(Process(os.getpid()).target_of, pipes))
        self._next_look = 0.0
        self._were_dropped = False

    def close_if_dropped(self, follows_to_log: bool = False) -> None:
        """Closes our standard error if the job runs on and its family holds none of the pipes.

        With `follows_to_log`, it goes on in the file to which the job has sent both its streams.
        """
        if not self._names or time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + LOOK_SECONDS
        is_held = any(map(self._holds_one, self._job.family()))
        are_dropped = not is_held and not self._job.is_exiting()
        # It takes two looks, since a job may be moving them about, or about to exit.
        if are_dropped and self._were_dropped:
            self._names.clear()
            _redirect(STANDARD_ERROR, self._log() if follows_to_log else os.devnull)
        self._were_dropped = are_dropped

    def _holds_one(self, process: Process) -> bool:
        try:
            for descriptor in process.descriptors():
                with contextlib.suppress(FileNotFoundError):
                    if os.readlink(process.path_of(descriptor)) in self._names:
                        return True
        except OSError as error:
            return isinstance(error, PermissionError)  # it may, for all that we can see
        return False

    def _log(self) -> str:
        output, error = map(self._job.path_of, (STANDARD_OUTPUT, STANDARD_ERROR))
        with contextlib.suppress(OSError):
            is_one_file = os.path.isfile(error) and os.path.samefile(output, error)
            if is_one_file and os.access(error, os.W_OK):
                return error
        return os.devnull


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
    for descriptor in Process(os.getpid()).descriptors():
        with contextlib.suppress(OSError):  # that of the listing itself
            # What Python opens is not inheritable.
            if descriptor != STANDARD_ERROR and os.get_inheritable(descriptor):
                _redirect(descriptor, os.devnull)


def _redirect(descriptor: int, path: str) -> None:
    """Points one of our descriptors at the end of a file, if that can be opened."""
    with contextlib.suppress(OSError):
        file = os.open(path, os.O_WRONLY | os.O_APPEND)
        os.dup2(file, descriptor)
        os.close(file)
