"""Shows the optimizer's search only a parameter's first reader."""

from __future__ import annotations

from typing import Any, Iterator

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.accelerate.verification import digest
from paddle_compile_hooks.runtime.patches import Patches

# Up to 2.5, `paddle.fluid` has optimizers of its own.
_HOMES = ("paddle.optimizer.optimizer", "paddle.base.optimizer")
_SEARCHES = tuple(f"{home}:Optimizer._update_param_device_map" for home in _HOMES)


def _with_first_readers(pairs: Any, block: Any) -> Iterator[Any]:
    readers = {name: [op] for op in reversed(block.ops) for name in op.input_arg_names}
    return ((pair, readers) for pair in pairs)


def apply(patches: Patches) -> None:
    edits = {
        " in parameters_and_grads": ", readers in {index}(parameters_and_grads, target_block)",
        "target_block.ops": "readers.get(param_name, ())",
    }
    for target in filter(digest, _SEARCHES):
        rewrite(patches, target, edits, index=_with_first_readers)


RELIES_ON = (*_SEARCHES, "paddle.base.framework:Operator.input_arg_names")
