"""A recording that the script itself has begun, and for which it writes the reports."""

from __future__ import annotations

import atexit
import os
import platform
import sys
from pathlib import Path

from paddle_compile_hooks import faults, session
from paddle_compile_hooks.imports import ImportWatcher
from paddle_compile_hooks.options import ENVIRONMENT_VARIABLE, Options, rank
from profiler import reports
from profiler.capture import directory
from profiler.result import Result

PARENT_VARIABLE = "PADDLE_COMPILE_PROF_PARENT"


class Recording:
    def __init__(self, output: str | Path | None, options: Options) -> None:
        self._pid = os.getpid()
        self._session: session.Session | None = None
        self._is_owner = False
        if ENVIRONMENT_VARIABLE in os.environ:
            faults.say("the command is profiling this script already, with its own options")
            options = Options.loads(os.environ[ENVIRONMENT_VARIABLE])
        elif PARENT_VARIABLE in os.environ and "__mp_main__" in sys.modules and _is_worker():
            # A spawned worker runs the script's top again, and joins its parent's capture.
            options = Options.loads(os.environ[PARENT_VARIABLE])
            self._session = session.Session(options, ImportWatcher())
        else:
            folder = directory.prepare(output or _shared_by_ranks(), rank())
            options = options._replace(directory=str(folder))
            os.environ[PARENT_VARIABLE] = options._replace(command_pid=self._pid).dumps()
            self._session, self._is_owner = session.Session(options, ImportWatcher()), True
            self._session.open()
        self.result = Result(Path(options.directory))
        self._quiet = options.quiet or bool(rank())
        atexit.register(self._at_exit)

    def finish(self) -> Result:
        atexit.unregister(self._at_exit)
        recording = self._session or session.current
        if recording is not None:
            recording.stop()
            directory.wait_for_sidecars([Path(recording.folder)] if recording.folder else [])
        if self._is_owner and self._pid == os.getpid():
            os.environ.pop(PARENT_VARIABLE, None)
            self.result._analysis = reports.publish(self.result.directory, self._quiet)
        else:
            self.result._analysis = reports.load(self.result.directory)
        return self.result

    def _at_exit(self) -> None:
        if not self._is_owner or self._pid != os.getpid():
            if self._session is not None:
                self._session.stop()
            return
        with faults.contained("writing the reports"):
            self.finish()


def _is_worker() -> bool:
    return bool(sys.modules["multiprocessing"].current_process().name != "MainProcess")


def _shared_by_ranks() -> str | None:
    """The ranks on one host have one launcher, so its pid names a folder that all of them find."""
    if rank() is None:
        return None
    return f"compile-prof-{platform.node()}-{os.getppid()}"
