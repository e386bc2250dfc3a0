"""Run by Python at start-up, since the command puts this folder first on PYTHONPATH.

So the script runs in real Python with no frame of ours beneath it, and the processes that it
starts are followed too. Nothing more is imported until the script imports Paddle.
"""

from __future__ import annotations

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


def _watch_for_paddle(options_text: str) -> None:
    from paddle_compile_hooks.imports import ImportWatcher

    imports, parent = ImportWatcher(), os.getppid()

    def start() -> None:
        import atexit

        from paddle_compile_hooks import faults

        with faults.contained("starting the profiler"):
            from paddle_compile_hooks import session
            from paddle_compile_hooks.options import Options, rank

            options = Options.loads(options_text)
            recording = session.Session(options, imports)
            atexit.register(recording.stop)
            if parent == options.command_pid or rank() is not None:
                recording.open()

    imports.before_import("paddle", start)


def _run_other_sitecustomize() -> None:
    """The import that is running this file returns whatever is left in `sys.modules`."""
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        sys.modules["sitecustomize"] = ours
        if error.name != "sitecustomize":
            raise


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
if "PADDLE_COMPILE_PROF_OPTIONS" in os.environ and sys.version_info >= (3, 7):
    try:  # noqa: SIM105
        _watch_for_paddle(os.environ["PADDLE_COMPILE_PROF_OPTIONS"])
    except ImportError:  # the script has started some other Python
        pass
_run_other_sitecustomize()
