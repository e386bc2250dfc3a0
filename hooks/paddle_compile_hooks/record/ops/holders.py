"""Replaces a function in the objects that hold it: modules, classes, closures and the like."""

from __future__ import annotations

import ctypes
import functools
import gc
import types
from typing import Any, Callable, Container, Dict, Iterable, Iterator, NamedTuple, Tuple

from paddle_compile_hooks.runtime.wrappers import Function

# By the id of the first: a function and its replacement. Tuples, so that this is no holder itself.
Pairs = Dict[int, Tuple[Function, Function]]

_CELL = type((lambda held: lambda: held)(0).__closure__[0])  # type: ignore[index]


class Reference(NamedTuple):
    """A place that holds the function with this id, and how to put another there."""

    function: int
    write: Callable[[Function], None]


def find_references(pairs: Pairs, spared: Container[int]) -> list[Reference]:
    """Searches the heap, which is slow. `spared` has the ids of the holders to leave out."""
    found = gc.get_referrers(*(old for old, _ in pairs.values()))
    holders = [holder for holder in found if id(holder) not in spared]
    # A function holds its defaults through a tuple, and a class its attributes through a dict.
    inner = [each for each in holders if _may_be_a_part(each, pairs)]
    owners = gc.get_referrers(*inner) if inner else []
    holders += [each for each in owners if issubclass(type(each), (type, types.FunctionType))]
    return references_in(holders, pairs)


def references_in(holders: Iterable[Any], pairs: Pairs) -> list[Reference]:
    """Those that can be written. A key, a set, a tuple or a running function's variable cannot."""
    references: list[Reference] = []
    namespaces: dict[int, tuple[dict[Any, Any], type | None]] = {}  # with the class that has it
    for holder in holders:
        kind = type(holder)
        if issubclass(kind, type):
            (names,) = gc.get_referents(vars(holder))  # the dict behind the read-only view
            namespaces[id(names)] = names, holder
        elif kind in (list, _CELL, types.FunctionType):
            references += _in_sequence(holder, pairs)
        else:
            names = holder if issubclass(kind, dict) else _attributes_of(holder)
            namespaces.setdefault(id(names), (names, None))
    for names, owner in namespaces.values():
        references += [
            Reference(id(value), functools.partial(_set_name, names, key, owner))
            for key, value in list(dict.items(names))
            if id(value) in pairs
        ]
    return references


def replace(references: Iterable[Reference], pairs: Pairs) -> None:
    for function, write in references:
        write(pairs[function][1])


def _may_be_a_part(holder: Any, pairs: Pairs) -> bool:
    if type(holder) is tuple:
        return not any(holder is pair for pair in pairs.values())
    return type(holder) is dict and "__module__" in holder


def _in_sequence(holder: Any, pairs: Pairs) -> Iterator[Reference]:
    items: Iterable[Any]
    write: Callable[[int, Function], None]
    if type(holder) is list:
        items, write = holder, holder.__setitem__
    elif type(holder) is _CELL:
        items, write = gc.get_referents(holder), functools.partial(_set_cell, holder)
    else:
        items, write = holder.__defaults__ or (), functools.partial(_set_default, holder)
    for index, item in enumerate(items):
        if id(item) in pairs:
            yield Reference(id(item), functools.partial(write, index))


def _attributes_of(holder: Any) -> dict[str, Any]:
    """From Python 3.11 on, an object has no dict of its own until it is asked for one."""
    try:
        names = object.__getattribute__(holder, "__dict__")
    except AttributeError:
        return {}
    return names if type(names) is dict else {}


def _set_name(names: dict[Any, Any], key: Any, owner: type | None, function: Function) -> None:
    """Runs none of the holder's own code, such as a `__setattr__`."""
    dict.__setitem__(names, key, function)
    if owner is not None:
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def _set_cell(cell: Any, index: int, function: Function) -> None:
    cell.cell_contents = function


def _set_default(owner: Any, index: int, function: Function) -> None:
    defaults = owner.__defaults__
    owner.__defaults__ = (*defaults[:index], function, *defaults[index + 1 :])
