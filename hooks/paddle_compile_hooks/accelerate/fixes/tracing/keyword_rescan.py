"""to_static renames each named value, and each renaming searches the block's keyword arguments.

The backward program has one for each parameter and each value kept from the forward pass. Nearly
all values have the wanted name already, and no other. Paddle would edit nothing, and is not asked.
"""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_UNIFY = "paddle.jit.dy2static.pir_partial_program:RunnableProgram.unify_value_names"


def _rename(value: Any, name: str, block: Any) -> Any:
    """Returns the new name of each one that was replaced."""
    return {} if set(value._names) == {name} else value._rename(name, block)


def apply(patches: Patches) -> None:
    rewrite(patches, _UNIFY, {"value._rename(": "{rename}(value, "}, rename=_rename)


RELIES_ON = (_UNIFY,)
NEEDS_VERIFIED_COMMIT = True
