"""Spares the backward pass of Paddle 1 and 2 the work that it does on all names for each op."""

from __future__ import annotations

import itertools
import re
from typing import Any

from paddle_compile_hooks.accelerate.fixes import fix
from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_BACKWARD = "paddle.base.backward"
_ADD_UP = f"{_BACKWARD}:_addup_repetitive_outputs_"
_SEARCH = f"{_BACKWARD}:_some_in_set_"
_APPENDS = (
    f"{_BACKWARD}:_append_backward_ops_",
    f"{_BACKWARD}:_append_backward_ops_with_checkpoints_",
)
# Up to 2.4 the set is also decoded on its way.
_ARGUMENTS = re.compile(r"(op[._]desc), (cpt\.to_text\()?(no_grad_dict\[block\.idx\])(?(2)\))")


class _Sums:
    """The pending ops by the names that they use. Paddle only ever adds to their end."""

    def __init__(self) -> None:
        self._seen: set[Any] = set()
        self._users: dict[str, set[Any]] = {}

    def rename(self, pending: Any, old: str, new: str) -> list[Any]:
        """Files the ops that use the old name under the new one, and returns them."""
        if isinstance(pending, list):  # Paddle 1
            newest_first = (desc for desc, _ in reversed(pending))
        else:
            newest_first = (desc for at in reversed(pending.values()) for desc in reversed(at))
        for desc in itertools.takewhile(lambda desc: desc not in self._seen, newest_first):
            self._seen.add(desc)
            for name in desc.input_arg_names() + desc.output_arg_names():
                self._users.setdefault(name, set()).add(desc)
        users = self._users.pop(old, set())
        self._users.setdefault(new, set()).update(users)
        return list(users)


@fix(
    "sum-rename",
    [
        _ADD_UP,
        f"{_BACKWARD}:_rename_arg_",
        f"{_BACKWARD}:_create_op_desc_",
        f"{_BACKWARD}:_accumulate_gradients_by_add_ops_",
        f"{_BACKWARD}:_accumulate_gradients_by_sum_op_",
    ],
)
def sum_rename(patches: Patches) -> None:
    """Renames a gradient only in the pending sums that use it."""
    edits = {
        "pending_sum_ops = ": "sums = {index}(); pending_sum_ops = ",
        "_arg_(pending_sum_ops,": "_arg_(sums.rename(pending_sum_ops, var_name, new_name),",
    }
    rewrite(patches, _ADD_UP, edits, index=_Sums)


@fix(
    "name-set-copy",
    [
        _SEARCH,
        "paddle.compat:to_text",
        "paddle.compat:_to_text",
        f"{_BACKWARD}:_append_backward_ops_",
        f"{_BACKWARD}:_append_grad_suffix_",
        f"{_BACKWARD}:_find_op_path_",
        f"{_BACKWARD}:_get_output_names",
        f"{_BACKWARD}:_strip_grad_suffix_",
        f"{_BACKWARD}:append_backward",
    ],
)
def name_set_copy(patches: Patches) -> None:
    """Skips decoding a set of names. They come from C++ or `_strip_grad_suffix_`, so are text."""
    edits = {"cpt.to_text(s)": "s if {is_text}(s) else cpt.to_text(s)"}
    rewrite(patches, _SEARCH, edits, is_text=lambda names: isinstance(names, set))


def _of_operands(desc: Any, no_grad: set[str]) -> set[str]:
    return no_grad & {f"{name}@GRAD" for name in desc.input_arg_names() + desc.output_arg_names()}


@fix("no-grad-copy", _APPENDS, needs_commit=True)
def no_grad_copy(patches: Patches) -> None:
    """Gives a gradient maker only the op's own operands, since it looks up no others."""
    for target in _APPENDS:
        rewrite(patches, target, {_ARGUMENTS: r"\1, {own}(\1, \3)"}, own=_of_operands)
