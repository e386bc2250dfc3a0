"""Writes reports in a child of the sidecar, so that the analysis's memory is not held for days."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

from paddle_compile_hooks.runtime import faults
from profiler import reports


class Reporter:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._child: int | None = None

    def start(self, occasion: str, quiet: bool) -> None:
        """Returns at once, so that sampling goes on meanwhile."""
        self._child = os.fork()
        if self._child:
            return
        try:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that it leaves no draft
            with faults.contained("writing the reports"):
                if not quiet:
                    faults.say(occasion)
                reports.publish(self._directory, quiet)
        finally:
            os._exit(0)

    def is_busy(self) -> bool:
        if self._child is not None and os.waitpid(self._child, os.WNOHANG)[0]:
            self._child = None
        return self._child is not None

    def wait(self) -> None:
        if self._child is not None:
            os.waitpid(self._child, 0)
            self._child = None

    def cancel(self) -> None:
        """Ends a report that is under way. It would be out of date, and might replace a newer."""
        if self._child is not None:
            os.kill(self._child, signal.SIGTERM)
            self.wait()
