"""Checks what JSON gave against the annotations of the records.

Values are checked a column at a time, which keeps the loop over a large capture's ops in C.
"""

from __future__ import annotations

import functools
from operator import attrgetter, iadd
from typing import Any, Callable, Iterable, Sequence, Union

from paddle_compile_hooks.shared import records

Column = Sequence[Any]


def check(annotation: Any, values: Column) -> None:
    """Raises `TypeError` unless each of the values is what the annotation says."""
    if annotation is Any:
        return
    allowed, found = _json_types(annotation), set(map(type, values))
    if not found <= allowed.keys():
        raise TypeError(f"{found} where {set(allowed)} belongs")
    for kind in found:
        check_inside = allowed[kind]
        if check_inside:
            check_inside(values if len(found) == 1 else [v for v in values if type(v) is kind])


def check_operands(ops: Sequence[records.Op]) -> None:
    """Raises `TypeError` unless each op has the operands of its IR: addresses, or else names."""
    of_pir, legacy = [op for op in ops if op.block < 0], [op for op in ops if op.block >= 0]
    for operands in map(attrgetter, ("inputs", "outputs")):
        check(int, _joined(map(operands, of_pir)))
        check(str, _joined(map(operands, legacy)))


@functools.lru_cache(maxsize=None)
def _json_types(annotation: Any) -> dict[type, Callable[[Column], None] | None]:
    """The types that an annotation allows, each container with the check of what is inside it."""
    annotation = getattr(annotation, "__supertype__", annotation)
    origin = getattr(annotation, "__origin__", None)
    parts: Sequence[Any] = getattr(annotation, "__args__", ())
    if annotation in (*records.AS_OBJECTS, records.Detail):
        return {dict: functools.partial(_check_objects, annotation.__annotations__)}
    if hasattr(annotation, "_fields"):
        fields, optional = list(annotation.__annotations__.values()), annotation._field_defaults
        return {list: functools.partial(_check_rows, fields, len(optional))}
    if origin is Union:
        return {kind: inside for part in parts for kind, inside in _json_types(part).items()}
    if origin is tuple:
        return {list: functools.partial(_check_rows, parts, 0)}
    if origin is dict:  # JSON's keys are always strings
        return {dict: lambda dicts: check(parts[1], _joined(map(dict.values, dicts)))}
    if origin:
        return {list: lambda lists: check(parts[0], _joined(lists))}
    return dict.fromkeys((int, float) if annotation is float else (annotation,))


def _check_rows(fields: Sequence[Any], optional: int, rows: Column) -> None:
    length, *others = set(map(len, rows))
    if others or not len(fields) - optional <= length <= len(fields):
        raise TypeError(f"{length} fields where {len(fields)} belong")
    for annotation, column in zip(fields, zip(*rows)):
        check(annotation, column)


def _check_objects(fields: dict[str, Any], objects: Column) -> None:
    for each in objects:
        for name in each.keys() & fields.keys():  # the record's constructor refuses the others
            check(fields[name], [each[name]])


def _joined(lists: Iterable[Iterable[Any]]) -> list[Any]:
    return functools.reduce(iadd, lists, [])  # for short lists, much quicker than `chain`
