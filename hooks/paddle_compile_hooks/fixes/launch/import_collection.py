"""The collector walks what an import makes, again and again. See start/gc_hold.py."""

from __future__ import annotations

import platform

from paddle_compile_hooks.fixes import StandDown
from paddle_compile_hooks.patching.patches import Patches
from paddle_compile_hooks.start import gc_hold


def apply(patches: Patches) -> None:
    if not gc_hold.IS_VERIFIED:
        raise StandDown(f"not verified against Python {platform.python_version()}")
    gc_hold.install()
    patches.add(gc_hold.remove)


AWAITS = None
VERIFIED_ON = "Python {}.{} to {}.{}".format(*gc_hold.PYTHONS[0], *gc_hold.PYTHONS[1])
