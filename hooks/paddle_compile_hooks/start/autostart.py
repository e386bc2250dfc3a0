"""Imported as each Python process of a command starts. It waits for the script to import Paddle.

Until then it imports next to nothing, so a process that does not use Paddle is left alone.
"""

from __future__ import annotations

import os

from paddle_compile_hooks.patching.import_callbacks import ImportWatcher

_options = os.environ["PADDLE_COMPILE_PROF_OPTIONS"]
_imports = ImportWatcher()


def _start() -> None:
    import atexit

    from paddle_compile_hooks import faults

    with faults.contained("starting the profiler"):
        from paddle_compile_hooks import session
        from paddle_compile_hooks.shared.options import Options

        recording = session.Session(Options.loads(_options), _imports)
        atexit.register(recording.stop_at_exit)
        if not recording.is_a_helper():
            recording.open()


_imports.before_import("paddle", _start)
