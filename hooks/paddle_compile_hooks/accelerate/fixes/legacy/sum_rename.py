"""Renames a gradient only in the pending sums that use it."""

from __future__ import annotations

import itertools
from typing import Any

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_ADD_UP = "paddle.base.backward:_addup_repetitive_outputs_"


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


def apply(patches: Patches) -> None:
    edits = {
        "pending_sum_ops = ": "sums = {index}(); pending_sum_ops = ",
        "_arg_(pending_sum_ops,": "_arg_(sums.rename(pending_sum_ops, var_name, new_name),",
    }
    rewrite(patches, _ADD_UP, edits, index=_Sums)


RELIES_ON = (
    _ADD_UP,
    "paddle.base.backward:_rename_arg_",
    "paddle.base.backward:_create_op_desc_",
    "paddle.base.backward:_accumulate_gradients_by_add_ops_",
    "paddle.base.backward:_accumulate_gradients_by_sum_op_",
)
