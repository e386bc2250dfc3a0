"""The op graph's data, in columns. An op is known by its position."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any, Iterable, Iterator, Sequence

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
    """The folders that hold an op, outermost first."""
    return [phase, *filter(None, [activity, *scope.split("/")])]


def _operands(ops: Sequence[Op], room: int) -> dict[int, tuple[list[str], list[str]]]:
    """Inputs and outputs of the costliest ops, as many as fit."""
    operands = {}
    for position in sorted(range(len(ops)), key=lambda position: -ops[position].build_seconds):
        op = ops[position]
        outputs = [_output(*parts) for parts in zip_longest(op.outputs, op.dtypes, op.shapes)]
        both = _few(op.inputs), _few(outputs)
        room -= len(ascii(both)) + len(str(position))
        if room < 0:
            break
        operands[position] = both
    return operands


def _output(name: str, dtype: str | None, shape: tuple[int, ...] | None) -> str:
    kind = (dtype or "") + ("" if shape is None else str(list(shape)))
    return f"{name}: {kind}" if kind else name


def _few(names: Sequence[str]) -> list[str]:
    more = len(names) - MOST_OPERANDS
    return [*map(one_line, names[:MOST_OPERANDS]), *([f"and {more:,} more"] if more > 0 else [])]
