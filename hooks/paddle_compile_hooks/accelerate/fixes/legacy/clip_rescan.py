"""Relabels the clipping ops once, not for each parameter."""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_CLIP = "paddle.base.clip:append_gradient_clip_ops"


class _Relabelling:
    def __init__(self) -> None:
        self._done: set[Any] = set()
        self.places: dict[str, list[int]] = {}  # of each parameter's last clipped pair

    def ops_left(self, program: Any, clipped: list[Any]) -> Any:
        if program in self._done:
            return ()
        self._done.add(program)
        self.places = {pair[0].name: [place] for place, pair in enumerate(clipped)}
        return program.global_block().ops


def apply(patches: Patches) -> None:
    edits = {
        "res = []": "res = []; once = {relabelling}()",
        "p.block.program.global_block().ops": "once.ops_left(p.block.program, res)",
        "range(len(res))": "once.places.get(param_name, ())",
    }
    rewrite(patches, _CLIP, edits, relabelling=_Relabelling)


RELIES_ON = (_CLIP,)
