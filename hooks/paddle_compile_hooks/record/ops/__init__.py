"""Records each op as it is built, with a module for each IR."""

from __future__ import annotations

import binascii
import marshal
from typing import Any

from paddle_compile_hooks.shared import capabilities

MOST_LISTED_NUMBERS = 10_000


class Scopes:
    """Tells the name scope in which an op is being built."""

    def __init__(self) -> None:
        self._state = vars(capabilities.module("paddle.base.framework"))
        self._scope = self._layers = None
        self._path = ""

    def current(self) -> str:
        """Returns the `name_scope`s and then, from Paddle 3, the Layers being called."""
        scope, layers = self._state["_name_scope"], self._state.get("_name_struct")
        if scope is not self._scope or layers is not self._layers:
            self._scope, self._layers = scope, layers
            self._path = "/" + _path(scope) + _path(layers)
        return self._path


def summary(values: Any) -> object:
    """Returns a long list of numbers as its length and checksum, since its text takes seconds."""
    is_long = isinstance(values, list) and len(values) > MOST_LISTED_NUMBERS
    if not is_long or not isinstance(values[0], (int, float)):
        return values
    # Later versions of `marshal` write equal lists differently.
    return f"{len(values)} numbers, checksum {binascii.crc32(marshal.dumps(values, 2))}"


def _path(scope: Any) -> str:
    names = []
    while scope is not None and scope.parent() is not None:
        names.append(scope.name() + "/")
        scope = scope.parent()
    return "".join(reversed(names))
