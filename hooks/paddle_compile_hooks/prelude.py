"""What the job did before a sampler could see it: Python's own start, imports, and our set-up."""

from __future__ import annotations

import contextlib
import os
import time
from time import monotonic_ns as clock
from typing import Iterator

from paddle_compile_hooks import notebook, records
from paddle_compile_hooks.imports import ImportWatcher
from paddle_compile_hooks.options import ENVIRONMENT_VARIABLE, Options

_is_first_recording = True


class Prelude:
    def __init__(self, imports: ImportWatcher, options: Options) -> None:
        global _is_first_recording
        self._imports = imports
        # A kernel may have been idle for hours.
        from_launch = _is_first_recording and notebook.shell() is None
        self.launch = process_start() if from_launch else imports.began
        _is_first_recording = False
        name = records.PYTHON if ENVIRONMENT_VARIABLE in os.environ else records.BEFORE_PROFILING
        self._pieces = [records.Prelude(name, self.launch, imports.began)]
        if options.command_launch and options.command_pid == os.getppid():
            self._pieces.append(
                records.Prelude(records.PROFILER, options.command_launch, self.launch)
            )
            self.launch = options.command_launch

    def after_fork(self) -> None:
        self.launch = clock()
        self._pieces.clear()
        self._imports.packages.clear()

    @contextlib.contextmanager
    def setting_up(self) -> Iterator[None]:
        start = clock()
        try:
            yield
        finally:
            self._pieces.append(records.Prelude(records.PROFILER, start, clock()))

    def take(self) -> list[records.Prelude]:
        """Once Paddle is imported. Where pieces overlap, the first one counts."""
        imported = [
            records.Prelude(records.IMPORT + name, start, end)
            for name, start, end in self._imports.packages
        ]
        between = [
            records.Prelude(records.BEFORE_PADDLE, self._imports.began, last.end)
            for last in imported[-1:]
        ]
        pieces, self._pieces = [*self._pieces, *imported, *between], []
        self._imports.packages.clear()
        return pieces


def process_age() -> float:
    """In seconds. The kernel has the start in ticks since the boot."""
    with open("/proc/self/stat", "rb") as file:
        ticks = int(file.read().rpartition(b")")[2].split()[19])
    return max(time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK"), 0)


def process_start() -> int:
    return clock() - int(process_age() * 1e9)
