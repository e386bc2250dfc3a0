"""AMP finds each parameter's initializer in an index of the startup program."""

from __future__ import annotations

import itertools
from typing import Any, Iterable, Iterator

from paddle_compile_hooks.accelerate.fixes.pir.growth import Growth
from paddle_compile_hooks.accelerate.fixes.pir.walking import backwards, forwards
from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

_CAST_ALL = "paddle.amp.auto_cast:amp_initialize"
_CAST = "paddle.amp.auto_cast:_pir_transform"
_OPTIMIZE_ALL = "paddle.optimizer.optimizer:Optimizer._pir_create_optimization_pass"
_MASTER_WEIGHT = "paddle.optimizer.optimizer:Optimizer._create_master_weight"


class _Setters:
    """The `set_parameter` ops of a startup program, by the name of their parameter."""

    def __init__(self, growth: Growth) -> None:
        self._growth = growth
        self._by_name: dict[str, list[Any]] = {}
        self._names: dict[Any, str] = {}
        self._startup_id = 0

    def likeliest_first(self, name: str, startup: Any, main: Any) -> Iterator[Any]:
        """The ops that set this parameter. All ops follow, as Paddle tests each for itself."""
        block = startup.global_block()
        gained = self._growth.gained(startup) if id(startup) == self._startup_id else None
        at_end = [] if gained is None else self._growth.new_ops(backwards(block))
        if len(at_end) == gained:
            self._add(reversed(at_end))
        else:
            self._by_name.clear()
            self._names.clear()
            self._add(forwards(block))
        self._startup_id = id(startup)
        self._growth.mark(startup, main)
        return itertools.chain(self._by_name.get(name, [])[:], forwards(block))

    def removed(self, block: Any, op: Any) -> None:
        self._growth.removed_op(block.program)
        if op in self._names:
            self._by_name[self._names.pop(op)].remove(op)

    def _add(self, ops: Iterable[Any]) -> None:
        for op in ops:
            if op.name() == "builtin.set_parameter":
                name = self._names[op] = op.str_attr("parameter_name")
                self._by_name.setdefault(name, []).append(op)


def apply(patches: Patches) -> None:
    growth = Growth(patches)
    setters = _Setters(growth)
    # The user may rename parameters between two passes over them, so each pass starts afresh.
    for target, start in ((_CAST_ALL, "set_excluded_layers("), (_OPTIMIZE_ALL, "last_op = ")):
        rewrite(patches, target, {start: "{forget}(); " + start}, forget=growth.forget)
    edits = {
        "block.ops": "{search}(t.name, startup, main)",
        "block.remove_op(op)": "block.remove_op(op); {removed}(block, op)",
    }
    rewrite(patches, _CAST, edits, search=setters.likeliest_first, removed=setters.removed)
    edits = {"startup.global_block().ops": "{search}(name, startup, main_program)"}
    rewrite(patches, _MASTER_WEIGHT, edits, search=setters.likeliest_first)


RELIES_ON = (_CAST_ALL, _CAST, _OPTIMIZE_ALL, _MASTER_WEIGHT)
NEEDS_VERIFIED_COMMIT = True
