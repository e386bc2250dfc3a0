"""For each call in converted code, `to_static` lists and searches all functions of the libraries.

Paddle lists each library once and never edits that list, so the fix keeps an index beside it.
"""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_MODULE = "paddle.jit.dy2static.convert_call_func"


def apply(patches: Patches) -> None:
    # Each list is kept with its index, so that no id in the index is reused.
    indexes: dict[Any, tuple[list[Any], frozenset[int]]] = {}

    def is_listed(function: object, library: Any, listed: list[Any]) -> bool:
        if library not in indexes or indexes[library][0] is not listed:
            indexes[library] = listed, frozenset(map(id, listed))
        return id(function) in indexes[library][1]

    # The list that Paddle goes on to search then holds the function in question, or nothing.
    listing = "get_module_functions(module)"
    edits = {f"for func in {listing}": f"if {{is_listed}}(func, module, {listing})"}
    rewrite(patches, f"{_MODULE}:is_unsupported", edits, is_listed=is_listed)


RELIES_ON = (f"{_MODULE}:is_unsupported", f"{_MODULE}:get_module_functions")
