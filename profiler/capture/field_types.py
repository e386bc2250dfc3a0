"""Checks what JSON gave against the annotations of the records.

Values are checked a column at a time, which keeps the loop over a large capture's ops in C.
"""

from __future__ import annotations

import functools
from operator import attrgetter, iadd
from typing import Any, Callable, Dict, Iterable, Sequence

from paddle_compile_hooks.shared import records

Check = Callable[[Sequence[Any]], None]


def check(record_type: Any, fields: list[Any] | dict[str, Any]) -> None:
    """Raises `TypeError` unless these fields, in order or by name, have the record's types."""
    _type_of_record(record_type).check([fields])


def check_operands(ops: Sequence[records.Op]) -> None:
    """Raises `TypeError` unless each op has the operands of its IR: addresses, or else names."""
    of_pir, legacy = [op for op in ops if op.block < 0], [op for op in ops if op.block >= 0]
    for operands in map(attrgetter, ("inputs", "outputs")):
        _INT.check(_joined(map(operands, of_pir)))
        _STR.check(_joined(map(operands, legacy)))


class _Type:
    """An annotation: the JSON types that it allows, and for a container how to check its items."""

    def __init__(self, kinds: dict[type, Check | None]) -> None:
        self._kinds = kinds
        self._containers = [(kind, inside) for kind, inside in kinds.items() if inside]

    def __or__(self, other: _Type | None) -> _Type:
        return _Type({**self._kinds, **(other._kinds if other else {type(None): None})})

    def check(self, values: Sequence[Any]) -> None:
        found = set(map(type, values))
        if not found <= self._kinds.keys():
            raise TypeError(f"{found} where {set(self._kinds)} belongs")
        for kind, check_inside in self._containers:
            if kind in found:
                check_inside(values if len(found) == 1 else [v for v in values if type(v) is kind])


class _Generic:
    """What makes a type of the types in its square brackets."""

    def __init__(self, make: Callable[[Any], _Type]) -> None:
        self._make = make

    def __getitem__(self, parameters: Any) -> _Type:
        return self._make(parameters)


def _list_of(item: _Type | None) -> _Type:
    return _Type({list: (lambda lists: item.check(_joined(lists))) if item else None})


def _dict_of(key_and_value: tuple[_Type, _Type]) -> _Type:
    """JSON's keys are always strings."""
    return _Type({dict: lambda dicts: key_and_value[1].check(_joined(map(dict.values, dicts)))})


def _tuple_of(items: Sequence[_Type], optional: int = 0) -> _Type:
    lengths = set(range(len(items) - optional, len(items) + 1))

    def check_rows(rows: Sequence[Any]) -> None:
        found = set(map(len, rows))
        if len(found) > 1 or not found <= lengths:
            raise TypeError(f"{found} fields where {len(items)} belong")
        for item, column in zip(items, zip(*rows)):
            item.check(column)

    return _Type({list: check_rows})


def _object_of(fields: dict[str, _Type]) -> _Type:
    def check_objects(objects: Sequence[Any]) -> None:
        for each in objects:
            for name in each.keys() & fields.keys():  # the record's constructor refuses the others
                fields[name].check([each[name]])

    return _Type({dict: check_objects})


@functools.lru_cache(maxsize=None)
def _type_of_record(record_type: Any) -> _Type:
    """Python 3.7 cannot evaluate `int | None`, so the names in an annotation are bound to ours."""
    fields = {
        name: eval(getattr(annotation, "__forward_arg__", annotation), {}, _NAMES)
        for name, annotation in record_type.__annotations__.items()
    }
    if record_type in (*records.AS_OBJECTS, records.Detail):
        return _object_of(fields)
    return _tuple_of(list(fields.values()), optional=len(record_type._field_defaults))


def _joined(lists: Iterable[Iterable[Any]]) -> list[Any]:
    return functools.reduce(iadd, lists, [])  # for short lists, much quicker than `chain`


class _Names(Dict[str, Any]):
    """The names that an annotation may use. Any other is that of a record."""

    def __missing__(self, name: str) -> _Type:
        return _type_of_record(getattr(records, name))


_STR, _INT = _Type({str: None}), _Type({int: None})
_NAMES = _Names(
    str=_STR,
    int=_INT,
    bool=_Type({bool: None}),
    float=_Type({float: None, int: None}),
    Operand=None,  # left to `check_operands`
    Location=_tuple_of([_STR, _INT, _STR]),
    Sequence=_Generic(_list_of),
    list=_Generic(_list_of),
    dict=_Generic(_dict_of),
    tuple=_Generic(_tuple_of),
)
