"""All that the command and the sidecar ask of the operating system.

`portable` has what psutil answers on any system, which is enough to read a capture. Profiling
needs a package for the system, such as `linux`, that supplies each of the names below.
"""

from __future__ import annotations

import sys

from profiler.errors import ProfilerError
from profiler.system.portable import Sleep

if sys.platform == "linux":
    from profiler.system.linux.control import (
        become,
        exit_like,
        interrupt,
        reset_signals,
        run_job,
        set_lock,
        start_with_file,
    )
    from profiler.system.linux.process import Process
    from profiler.system.linux.streams import SharedPipes
else:
    from profiler.system.portable import Process

__all__ = [
    "Process",
    "SharedPipes",
    "Sleep",
    "become",
    "check_support",
    "exit_like",
    "interrupt",
    "reset_signals",
    "run_job",
    "set_lock",
    "start_with_file",
]


def check_support() -> None:
    """Raises on a system where no job can be profiled."""
    if sys.platform != "linux":
        raise ProfilerError("profiling needs Linux; a capture can be read anywhere")
