"""Imported as each Python process of a command starts. It waits for the script to import Paddle.

Until then it imports next to nothing, so a process that does not use Paddle is left alone.
"""

from __future__ import annotations

import os

from paddle_compile_hooks.runtime.import_callbacks import ImportWatcher

# PaddleX, which has a fix, reads its settings before it imports Paddle.
_STARTING_PACKAGES = ("paddle", "paddlex")

_options = [os.environ["PADDLE_COMPILE_PROF_OPTIONS"]]  # until they are used
_imports = ImportWatcher()


def _start() -> None:
    import atexit

    from paddle_compile_hooks.runtime import faults

    if not _options:
        return
    with faults.contained("starting the profiler"):
        from paddle_compile_hooks.accelerate import installing
        from paddle_compile_hooks.shared.options import Options

        options = Options.loads(_options.pop())
        if not options.directory:
            installing.install_alone(options.fixes, _imports, options.cpp)
            return
        from paddle_compile_hooks.record import session

        recording = session.Session(options, _imports)
        atexit.register(recording.stop_at_exit)
        if not recording.is_a_helper():
            recording.open()


for _package in _STARTING_PACKAGES:
    _imports.before_import(_package, _start)
if os.environ.get("PADDLE_COMPILE_PROF_TIMES_IMPORTS"):
    from paddle_compile_hooks.record import import_timer

    import_timer.start()
