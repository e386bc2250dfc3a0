"""The form that every fix has."""

from __future__ import annotations

import functools
import sys
from types import ModuleType, TracebackType
from typing import Any, Callable, Mapping, NamedTuple

from paddle_compile_hooks.origins import HOOKS_ROOT
from paddle_compile_hooks.patching import Patches, resolve
from paddle_compile_hooks.wrappers import Function, leave_traceback


class Fix(NamedTuple):
    """Removes one stall, and leaves the program as it would have been."""

    name: str
    # The (file, function) pairs that a profile blames for the stall.
    cures: tuple[tuple[str, str], ...]
    # Release → "module:dotted.name" → digest, for all that the fix replaces or relies on.
    verified: Mapping[str, Mapping[str, str]]
    # Called once those modules are imported and the digests match.
    apply: Callable[[Patches], None]


def locate(target: str) -> tuple[Any, str]:
    """The owner and the name of a "module:dotted.name" whose module is imported."""
    module, _, path = target.partition(":")
    return resolve(sys.modules[module], path)


def replace(patches: Patches, target: str, replacement: Function) -> None:
    """Sends calls of a function or plain method to `replacement(original, *args, **kwargs)`."""
    owner, name = locate(target)
    original = getattr(owner, name)

    @functools.wraps(original)
    def fixed(*args: Any, **kwargs: Any) -> Any:
        try:
            return replacement(original, *args, **kwargs)
        except BaseException:
            while _starts_in_our_code(sys.exc_info()[2]):
                leave_traceback()
            raise

    if isinstance(owner, ModuleType):
        patches.set_everywhere([(original, fixed)])
    else:
        patches.set(owner, name, fixed)


def _starts_in_our_code(traceback: TracebackType | None) -> bool:
    return traceback is not None and traceback.tb_frame.f_code.co_filename.startswith(HOOKS_ROOT)
