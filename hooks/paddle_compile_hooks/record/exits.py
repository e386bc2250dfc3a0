"""How the job ends, and the two ways out that run no `atexit`: `os._exit` and `exec`."""

from __future__ import annotations

import contextlib
import os
import posix
from typing import Any, Callable, Optional

from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, argument, around
from paddle_compile_hooks.shared import records

PART = "following the job's exit"

Undo = Optional[Callable[[], None]]


def ending_of(error: BaseException | None) -> tuple[str, str | None]:
    """The ending and its cause, for the exception that has ended the job, if any."""
    if isinstance(error, SystemExit):
        code = error.code
        status = 0 if code is None else code % 256 if isinstance(code, int) else 1
        return (records.FAILED, f"exit status {status}") if status else (records.FINISHED, None)
    if error is None:
        return records.FINISHED, None
    is_ctrl_c = isinstance(error, KeyboardInterrupt)
    return records.INTERRUPTED if is_ctrl_c else records.FAILED, type(error).__name__


def watch_abrupt_exits(patches: Patches, leaving: Callable[[SystemExit | None], Undo]) -> None:
    """Calls `leaving` before `os._exit`, with its status, and before an `exec`, with None.

    What that returns is called if the process is then still there.
    """

    def before_exit(args: Arguments, kwargs: Keywords) -> Undo:
        return leaving(SystemExit(argument(args, kwargs, 0, "status")))

    def before_exec(args: Arguments, kwargs: Keywords) -> Undo:
        return leaving(None) if _may_run(argument(args, kwargs, 0, "path")) else None

    # The rest of the family of `exec` call these two.
    for name, enter in ("_exit", before_exit), ("execv", before_exec), ("execve", before_exec):
        original = getattr(os, name)
        wrapper = around(original, PART, enter, lambda undo, *_: undo())
        for module in os, posix:  # pickle looks for it in the second
            if getattr(module, name) is original:
                patches.set(module, name, wrapper)


def _may_run(program: Any) -> bool:
    """False where an `exec` is sure to fail, as for most of the folders that `execvp` tries."""
    with contextlib.suppress(TypeError, ValueError):
        is_descriptor = isinstance(program, int)
        return os.path.isfile(program) and (is_descriptor or os.access(program, os.X_OK))
    return False
