"""Applies the chosen fixes, with or without profiling, and says which stand down."""

from __future__ import annotations

from typing import Callable, Sequence

from paddle_compile_hooks import faults, fixes
from paddle_compile_hooks.imports import ImportWatcher
from paddle_compile_hooks.op_stacks import hide_our_frames
from paddle_compile_hooks.patching import Patches

Listener = Callable[[str], None]


def apply(
    names: Sequence[str],
    patches: Patches,
    imports: ImportWatcher,
    applied: Listener,
    noted: Listener,
) -> None:
    """On another release most fixes stand down at once, and those share one line."""
    at_once: dict[str, str] | None = {}

    def tell(reasons: dict[str, str]) -> None:
        (first, reason), *others = reasons.items()
        message = f"the fix {first} stands down: {reason}"
        if others:
            message += f"; so do {', '.join(name for name, _ in others)}"
        faults.say(message)
        noted(message)

    def stood_down(name: str, reason: str) -> None:
        if at_once is None:
            tell({name: reason})
        else:
            at_once[name] = reason

    fixes.install(fixes.select(names), patches, imports, applied, stood_down)
    if at_once:
        tell(at_once)
    at_once = None


class FixesOnly:
    """For production jobs."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._patches = Patches()
        self._imports = ImportWatcher()
        if names:
            self._imports.when_paddle_is_ready(self._install)

    def undo(self) -> None:
        self._imports.close()
        self._patches.undo()

    def _install(self, paddle: object) -> None:
        hide_our_frames(self._patches)
        apply(self._names, self._patches, self._imports, lambda name: None, lambda note: None)
