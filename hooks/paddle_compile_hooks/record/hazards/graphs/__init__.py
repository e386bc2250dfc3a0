"""One read-only view of a legacy Program and of a PIR one.

A view holds Paddle's own objects, which are unsafe once the program changes or dies. So it lives
for one check, and only plain data is kept from it.
"""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.record.hazards.graphs.legacy import LegacyBlock, LegacyGraph, LegacyOp
from paddle_compile_hooks.record.hazards.graphs.model import Graph, Op, Var
from paddle_compile_hooks.record.hazards.graphs.pir import PirGraph, PirOp

__all__ = ["Graph", "Op", "Var", "graph_of", "op_of", "size_of"]


def graph_of(program: Any) -> Graph:
    return LegacyGraph(program) if hasattr(program, "desc") else PirGraph(program)


def op_of(op: Any) -> Op:
    """A view of the op that was built last."""
    if hasattr(op, "desc"):
        return LegacyOp(LegacyBlock(op.block), op.desc, len(op.block.ops))
    return PirOp(op)


def size_of(program: Any) -> int:
    """The number of ops in the global block."""
    if hasattr(program, "desc"):
        return len(program.blocks[0].ops)
    block = program.global_block()
    # PIR builds `ops` anew for each reader, but its early releases have nothing better.
    return len(block if hasattr(block, "__len__") else block.ops)
