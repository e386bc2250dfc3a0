"""Replaces attributes, and puts back the very objects that were there."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any, Iterable, Iterator

_INHERITED = object()


def resolve(module: ModuleType, path: str) -> tuple[Any, str]:
    """The owner and the name of a dotted path such as `Block.append_op`."""
    *parents, name = path.split(".")
    owner: Any = module
    for parent in parents:
        owner = getattr(owner, parent)
    return owner, name


class Patches:
    """A set of replacements that are undone together."""

    def __init__(self) -> None:
        self._attributes: list[tuple[Any, str, Any, Any]] = []
        self._aliased: list[tuple[Any, Any]] = []
        self._cells: list[tuple[Any, Any]] = []

    def set(self, owner: Any, name: str, replacement: Any) -> None:
        """Replaces one attribute of a class or module."""
        original = vars(owner).get(name, _INHERITED)
        setattr(owner, name, replacement)
        self._attributes.append((owner, name, original, replacement))

    def set_everywhere(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        """Replaces (original, replacement) functions under every name that Paddle gives them.

        Paddle's modules import each other's functions by name, so one `setattr` is not enough.
        """
        pairs = list(pairs)
        self._aliased += pairs
        _rebind(pairs, _paddle_namespaces())

    def set_cell(self, cell: Any, replacement: Any) -> None:
        """Replaces a variable that a closure holds."""
        self._cells.append((cell, cell.cell_contents))
        cell.cell_contents = replacement

    def undo(self) -> None:
        """Restores the originals, except where someone else has since patched over ours."""
        for owner, name, original, replacement in reversed(self._attributes):
            if vars(owner).get(name) is not replacement:
                continue
            if original is _INHERITED:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
        # Modules imported since then have taken our replacement by name, too.
        _rebind([(new, old) for old, new in self._aliased], _paddle_namespaces())
        for cell, original in reversed(self._cells):
            cell.cell_contents = original
        self._cells.clear()
        self._attributes.clear()
        self._aliased.clear()


def _paddle_namespaces() -> Iterator[dict[str, Any]]:
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "paddle" and isinstance(module, ModuleType):
            yield vars(module)


def _rebind(pairs: list[tuple[Any, Any]], namespaces: Iterable[dict[str, Any]]) -> None:
    if not pairs:
        return
    replacements = {id(old): new for old, new in pairs}
    for namespace in namespaces:
        for name in [name for name, value in namespace.items() if id(value) in replacements]:
            # A replacement may itself have been replaced.
            while id(namespace[name]) in replacements:
                namespace[name] = replacements[id(namespace[name])]
