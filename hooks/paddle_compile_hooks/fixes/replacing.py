"""Sends the calls of one of Paddle's functions to a fix."""

from __future__ import annotations

import functools
import sys
from types import TracebackType
from typing import Any

from paddle_compile_hooks.origins import HOOKS_ROOT
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function, leave_traceback


def replace(patches: Patches, target: str, replacement: Function) -> None:
    """Sends calls of the target to `replacement(original, *args, **kwargs)`."""

    def wrap(original: Function) -> Function:
        @functools.wraps(original)
        def fixed(*args: Any, **kwargs: Any) -> Any:
            try:
                return replacement(original, *args, **kwargs)
            except BaseException:
                while _starts_in_our_code(sys.exc_info()[2]):
                    leave_traceback()
                raise

        return fixed

    patches.wrap(target, wrap)


def _starts_in_our_code(traceback: TracebackType | None) -> bool:
    return traceback is not None and traceback.tb_frame.f_code.co_filename.startswith(HOOKS_ROOT)
