"""The op graph's edges: each op depends on the last op that wrote each of its inputs."""

from __future__ import annotations

import collections

from profiler.capture.model import Op, Process


def final_ops(process: Process) -> list[Op]:
    """The ops in the order built, with the operands that later passes left them."""
    operands = {op: (tuple(i), tuple(o)) for rows in process.rewired.values() for op, i, o in rows}
    return [_rewired(op, *operands[op.id]) if op.id in operands else op for op in process.ops]


def edges_of(ops: list[Op], process: Process) -> list[tuple[int, int]]:
    writers: dict[int, dict[str, int]] = collections.defaultdict(dict)
    edges = []
    for op in in_program_order(ops, process):
        writer = writers[op.program]
        producers = {writer[name] for name in op.inputs if name in writer}
        edges += [(producer, op.id) for producer in sorted(producers)]
        for name in op.outputs:
            writer[name] = op.id
        writer.pop("@EMPTY@", None)  # backward's name for a gradient that nobody wants
    return edges


def _rewired(op: Op, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Op:
    if len(outputs) == len(op.outputs):
        return op._replace(inputs=inputs, outputs=outputs)
    unknown = (None,) * len(outputs)
    return op._replace(inputs=inputs, outputs=outputs, shapes=unknown, dtypes=unknown)


def in_program_order(ops: list[Op], process: Process) -> list[Op]:
    """An op that a pass inserted runs earlier than it was built. One it removed does not run."""
    by_id = {op.id: op for op in ops}
    final = {
        block: [by_id[op] for op, _, _ in rows if op in by_id]
        for block, rows in process.rewired.items()
    }
    kept = {op.id for block in final.values() for op in block}
    newest = {block: max((op.id for op in final[block]), default=-1) for block in final}
    in_turn = {block: iter(final[block]) for block in final}
    return [
        next(in_turn[op.block]) if op.id in kept else op
        for op in ops
        if op.id in kept or op.id > newest.get(op.block, -1)
    ]
