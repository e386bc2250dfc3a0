"""A pass that edits its program through Python alone needs one sync with C++, not one an edit."""

from __future__ import annotations

import functools
from typing import Any

from paddle_compile_hooks.accelerate.replacing import replace
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Function


def sync_once(patches: Patches, target: str, program_of: Function) -> None:
    """`program_of` takes the arguments of the pass."""

    def run(original: Function, *args: Any, **kwargs: Any) -> Any:
        block, passing = program_of(*args, **kwargs).global_block(), Patches()
        passing.set(block, "_sync_with_cpp", functools.lru_cache(None)(block._sync_with_cpp))
        try:
            return original(*args, **kwargs)
        finally:
            passing.undo()

    replace(patches, target, run)
