"""The optimizer searches the block, once for each parameter, for the first op that reads it."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from paddle_compile_hooks.fixes.replacing import replace
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function


def _map_devices(
    original: Function, optimizer: Any, parameters_and_grads: Any, target_block: Any
) -> None:
    first_reader = {name: [op] for op in reversed(target_block.ops) for name in op.input_arg_names}
    for pair in parameters_and_grads:
        # What is not a pair of variables is left for Paddle to complain of.
        name = getattr(pair[0], "name", None)
        original(optimizer, [pair], SimpleNamespace(ops=first_reader.get(name, [])))


def apply(patches: Patches) -> None:
    replace(patches, "paddle.optimizer.optimizer:Optimizer._update_param_device_map", _map_devices)


RELIES_ON = (
    "paddle.optimizer.optimizer:Optimizer._update_param_device_map",
    "paddle.base.framework:Operator.input_arg_names",
)
