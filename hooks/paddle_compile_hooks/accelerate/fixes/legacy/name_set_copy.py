"""Skips decoding a set of names, which on Python 3 are text."""

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_SEARCH = "paddle.base.backward:_some_in_set_"


def apply(patches: Patches) -> None:
    edits = {"cpt.to_text(s)": "s if {is_text}(s) else cpt.to_text(s)"}
    rewrite(patches, _SEARCH, edits, is_text=lambda names: isinstance(names, set))


# The callers fill their sets with names from C++ and from `_strip_grad_suffix_`: all are text.
RELIES_ON = (
    _SEARCH,
    "paddle.compat:to_text",
    "paddle.compat:_to_text",
    "paddle.base.backward:_append_backward_ops_",
    "paddle.base.backward:_append_grad_suffix_",
    "paddle.base.backward:_find_op_path_",
    "paddle.base.backward:_get_output_names",
    "paddle.base.backward:_strip_grad_suffix_",
    "paddle.base.backward:append_backward",
)
