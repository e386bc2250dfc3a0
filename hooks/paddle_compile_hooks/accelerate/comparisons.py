"""The comparisons of each C++ fix with the code that it replaces, and `--verify`."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import os

from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.cpp import library
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.shared.options import is_worker


class Counts(ctypes.Structure):
    """`Comparisons` of cpp/fixes.h, as Python sees it."""

    _fields_ = tuple(
        (name, ctypes.c_long) for name in ("calls", "compared", "differences", "unchecked")
    )

    def restart(self) -> None:
        self.calls = self.compared = 0


BY_FIX: dict[str, Counts] = {}


def verify(hooks: Hooks) -> None:
    """Has every answer compared until the hooks are closed, and then says the outcome."""
    if is_verifying():
        return
    with contextlib.suppress(library.Unavailable):  # then no fix in C++ applies
        hooks.patches.set(ctypes.c_bool.in_dll(library.load(), "fixes_verify"), "value", True)
    owner = os.getpid()

    @functools.lru_cache(maxsize=None)  # once, whichever comes first
    def say_outcome() -> None:
        compared = {fix: counts for fix, counts in BY_FIX.items() if counts.compared}
        for fix, counts in compared.items():
            faults.say(f"checked {fix}: {counts.differences} of {counts.compared} answers differed")
        if not compared and os.getpid() == owner and not is_worker():
            faults.say("checked nothing: no fix in C++ gave an answer in this process")

    for counts in BY_FIX.values():
        counts.restart()
    atexit.register(say_outcome)
    hooks.on_close.append(say_outcome)


def is_verifying() -> bool:
    try:
        return ctypes.c_bool.in_dll(library.load(), "fixes_verify").value
    except library.Unavailable:
        return False
