"""Each gradient that is written twice gets renamed in every pending `sum` op, though few use it."""

from __future__ import annotations

import itertools
from typing import Any, Iterator

from paddle_compile_hooks.fixes.legacy.narrowing import Memo, caller
from paddle_compile_hooks.fixes.replacing import replace
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function


class _Sums:
    """The pending ops by the names that they use. Paddle only ever adds to their end."""

    def __init__(self, pending: Any) -> None:
        self._pending = pending
        self._seen: set[Any] = set()
        self._users: dict[str, set[Any]] = {}

    def rename(self, old: str, new: str) -> list[Any]:
        """Files the ops that use the old name under the new one, and returns them."""
        for desc in itertools.takewhile(lambda desc: desc not in self._seen, self._newest_first()):
            self._seen.add(desc)
            for name in desc.input_arg_names() + desc.output_arg_names():
                self._users.setdefault(name, set()).add(desc)
        users = self._users.pop(old, set())
        self._users.setdefault(new, set()).update(users)
        return list(users)

    def _newest_first(self) -> Iterator[Any]:
        if isinstance(self._pending, list):  # Paddle 1
            return (desc for desc, _ in reversed(self._pending))
        return (desc for descs in reversed(self._pending.values()) for desc in reversed(descs))


def apply(patches: Patches) -> None:
    memo = Memo()

    def rename(original: Function, *args: Any, **kwargs: Any) -> Any:
        # The caller's other renaming, of the gradient ops, also passes a range.
        if memo.is_open and len(args) == 3 and caller() == "_addup_repetitive_outputs_":
            pending, old, new = args
            return original(memo.of(pending, _Sums).rename(old, new), old, new)
        return original(*args, **kwargs)

    replace(patches, "paddle.base.backward:_addup_repetitive_outputs_", memo.during)
    replace(patches, "paddle.base.backward:_rename_arg_", rename)


RELIES_ON = (
    "paddle.base.backward:_rename_arg_",
    "paddle.base.backward:_addup_repetitive_outputs_",
    "paddle.base.backward:_create_op_desc_",
    "paddle.base.backward:_accumulate_gradients_by_add_ops_",
    "paddle.base.backward:_accumulate_gradients_by_sum_op_",
)
