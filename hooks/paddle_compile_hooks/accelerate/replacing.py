"""Sends the calls of one of Paddle's functions to a fix."""

from __future__ import annotations

import contextlib
import functools
import sys
from types import TracebackType
from typing import Any, Callable, Iterable

from paddle_compile_hooks.runtime.patches import MissingTarget, Patches, locate
from paddle_compile_hooks.runtime.wrappers import Function, around, leave_traceback
from paddle_compile_hooks.shared.origins import HOOKS_ROOT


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


def watch(patches: Patches, target: str, notice: Callable[[Any], None]) -> None:
    """Tells `notice` the object on which a method is about to run."""
    owner, name = locate(target)
    patches.set(owner, name, around(getattr(owner, name), name, lambda args, _: notice(args[0])))


def present(targets: Iterable[str]) -> list[str]:
    """Returns those of the targets that this release has."""
    found = []
    for target in targets:
        with contextlib.suppress(MissingTarget):
            locate(target)
            found.append(target)
    return found


def _starts_in_our_code(traceback: TracebackType | None) -> bool:
    return traceback is not None and traceback.tb_frame.f_code.co_filename.startswith(HOOKS_ROOT)
