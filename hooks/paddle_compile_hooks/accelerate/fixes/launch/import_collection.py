"""The collector walks what an import makes, again and again. See start/gc_hold.py."""

from __future__ import annotations

import platform

from paddle_compile_hooks.accelerate import gc_hold
from paddle_compile_hooks.runtime import import_events
from paddle_compile_hooks.runtime.patches import Patches


def obstacle() -> str | None:
    version = platform.python_version()
    return None if import_events.IS_VERIFIED else f"not verified against Python {version}"


def apply(patches: Patches) -> None:
    gc_hold.install()
    patches.add(gc_hold.remove)


AWAITS = None
VERIFIED_ON = "Python {}.{} to {}.{}".format(*import_events.PYTHONS[0], *import_events.PYTHONS[1])
