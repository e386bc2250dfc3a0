"""The op graph's data, in columns. An op is known by its position."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

from profiler.analysis.paddle_facts import VALUE_NAME
from profiler.capture.model import Op
from profiler.reports.escaping import one_line
from profiler.reports.html.packing import microseconds, numbering, pack

MOST_OPERANDS = 12  # of one op


def op_graph_data(
    ops: Sequence[Op], edges: Iterable[tuple[int, int]], operand_characters: int
) -> dict[str, Any]:
    names, places = numbering(), numbering()
    positions = {op.id: position for position, op in enumerate(ops)}
    return {
        "types": pack(names[op.type] for op in ops),
        "sites": pack(names[op.site or ""] for op in ops),
        "places": pack(places[op.phase, op.activity, op.scope] for op in ops),
        "paths": [pack(names[part] for part in _path(*place)) for place in places],
        "names": [one_line(str(name)) for name in names],
        "build": pack(microseconds(op.build_seconds) for op in ops),
        # 0 stands for "not measured".
        "inferShape": pack(
            0 if op.infer_shape_seconds is None else microseconds(op.infer_shape_seconds) + 1
            for op in ops
        ),
        "edges": pack(_steps(edges, positions)),
        "operands": _operands(ops, operand_characters),
    }


def _steps(edges: Iterable[tuple[int, int]], positions: dict[int, int]) -> Iterator[int]:
    """Each end of each edge as a step from the last, which is mostly short. Odd steps go back."""
    last = 0
    for source, target in edges:
        if source in positions and target in positions:
            for position in positions[source], positions[target]:
                yield 2 * abs(position - last) + (position < last)
                last = position


def _path(phase: str, activity: str, scope: str) -> list[str]:
    """The folders that hold an op, outermost first. The activity may be empty."""
    return [phase, activity, *filter(None, scope.split("/"))]


def _operands(ops: Sequence[Op], room: int) -> dict[int, tuple[list[str], list[str]]]:
    """Inputs and outputs of the costliest ops, as many as fit."""
    # A legacy parameter is written only in the startup program.
    anywhere = {name: op for op in reversed(ops) for name in op.outputs}
    writers = {(op.program, name): op for op in reversed(ops) for name in op.outputs}
    operands = {}
    for position in sorted(range(len(ops)), key=lambda position: -ops[position].build_seconds):
        op = ops[position]
        inputs = [(n, writers.get((op.program, n)) or anywhere.get(n)) for n in op.inputs]
        both = _few(inputs), _few([(name, op) for name in op.outputs])
        room -= len(ascii(both)) + len(str(position))
        if room < 0:
            break
        operands[position] = both
    return operands


def _few(values: Sequence[tuple[str, Op | None]]) -> list[str]:
    shown = [one_line(_operand(*value)) for value in values[:MOST_OPERANDS]]
    more = len(values) - MOST_OPERANDS
    return [*shown, f"and {more:,} more"] if more > 0 else shown


def _operand(name: str, writer: Op | None) -> str:
    """A value with its type and shape. PIR only numbers it, so its own name or its op is added."""
    if writer is None:
        return name
    index = writer.outputs.index(name)
    dtype, shape = writer.dtypes[index], writer.shapes[index]
    if name.startswith("%"):
        named = VALUE_NAME.search(writer.attributes or "")
        name += f" ({named[1] if named else writer.type})"
    kind = (dtype or "") + ("" if shape is None else str(list(shape)))
    return f"{name}: {kind}" if kind else name
