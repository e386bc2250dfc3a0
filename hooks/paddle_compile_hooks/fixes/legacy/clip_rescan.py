"""After clipping, Paddle relabels all clip ops once for each parameter. Once in all is enough."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

from paddle_compile_hooks.fixes.replacing import replace
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.wrappers import Function


class _ReadTwice:
    """Paddle reads the pairs twice to clip them. A third reading, to relabel, finds none."""

    def __init__(self, pairs: Sequence[Any]) -> None:
        self._readings = iter([pairs, pairs])

    def __iter__(self) -> Iterator[Any]:
        return iter(next(self._readings, ()))


def _clip(original: Function, param_grads: Any) -> Any:
    if not isinstance(param_grads, (list, tuple)):
        return original(param_grads)
    clipped = original(_ReadTwice(param_grads))
    for program in {param.block.program for param, grad in param_grads if grad is not None}:
        _relabel(program.global_block(), clipped)
    return clipped


def _relabel(block: Any, clipped: Sequence[Any]) -> None:
    """Makes each clip op name its parameter's clipped gradient."""
    gradients = {pair[0].name: pair[1] for pair in clipped}
    for op in block.ops:
        if op.has_attr("op_namescope") and "@CLIP" in op.attr("op_namescope"):
            for name in op.attr("op_role_var")[:1]:
                # Paddle gives the first gradient to the ops that an earlier optimizer left.
                op._set_attr("op_role_var", [name, gradients.get(name, clipped[0][1]).name])


def apply(patches: Patches) -> None:
    replace(patches, "paddle.base.clip:append_gradient_clip_ops", _clip)


RELIES_ON = ("paddle.base.clip:append_gradient_clip_ops",)
