"""Finds the ops that write a variable, where Paddle would search the whole block."""

from __future__ import annotations

from typing import Any, Iterable


def by_output(ops: Iterable[Any]) -> dict[str, list[Any]]:
    """Variable name → the ops that write it, in order."""
    writers: dict[str, list[Any]] = {}
    for op in ops:
        for name in set(op.output_arg_names):
            writers.setdefault(name, []).append(op)
    return writers


class Writers:
    """Serves one call of a function, between whose searches no op moves or changes its outputs."""

    _ops: list[Any] | None = None

    def of(self, name: str, ops: list[Any], before: Any = None) -> list[Any]:
        if ops is not self._ops:
            self._ops, self._by_name = ops, by_output(ops)
            self._places = {op: place for place, op in enumerate(ops)}
        end = self._places.get(before, len(ops))
        return [op for op in self._by_name.get(name, ()) if self._places[op] < end]
