"""The collector walks what an import makes, again and again. See start/gc_hold.py."""

from __future__ import annotations

import platform

from paddle_compile_hooks.patching import import_events
from paddle_compile_hooks.patching.patches import Patches
from paddle_compile_hooks.start import gc_hold


def obstacle() -> str | None:
    version = platform.python_version()
    return None if import_events.IS_VERIFIED else f"not verified against Python {version}"


def apply(patches: Patches) -> None:
    gc_hold.install()
    patches.add(gc_hold.remove)


AWAITS = None
VERIFIED_ON = "Python {}.{} to {}.{}".format(*import_events.PYTHONS[0], *import_events.PYTHONS[1])
