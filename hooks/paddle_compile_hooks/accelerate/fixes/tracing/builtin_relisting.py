"""To tell whether a callable is a builtin type, SOT fetches and sorts all builtins."""

from __future__ import annotations

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_IS_BUILTIN = "paddle.jit.sot.utils.utils:is_builtin_fn"


def apply(patches: Patches) -> None:
    rewrite(patches, _IS_BUILTIN, {"inspect.getmembers(builtins)": "vars(builtins).copy().items()"})


RELIES_ON = (_IS_BUILTIN,)
