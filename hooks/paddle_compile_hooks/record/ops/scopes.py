"""The name scope in which an op is being built."""

from __future__ import annotations

from typing import Any


class Scopes:
    def __init__(self, framework: Any) -> None:
        self._state = vars(framework)
        self._scope = self._layers = None
        self._path = ""

    def current(self) -> str:
        """`name_scope`s and then, from Paddle 3, the Layers being called."""
        scope, layers = self._state["_name_scope"], self._state.get("_name_struct")
        if scope is not self._scope or layers is not self._layers:
            self._scope, self._layers = scope, layers
            self._path = "/" + _path(scope) + _path(layers)
        return self._path


def _path(scope: Any) -> str:
    names = []
    while scope is not None and scope.parent() is not None:
        names.append(scope.name() + "/")
        scope = scope.parent()
    return "".join(reversed(names))
