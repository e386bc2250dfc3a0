"""The fixes with no profiling, for production jobs."""

from __future__ import annotations

from typing import Sequence

from paddle_compile_hooks import faults, fixes
from paddle_compile_hooks.imports import ImportWatcher
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.stacks import hide_our_frames


class FixesOnly:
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
        chosen = fixes.select(self._names)
        fixes.install(chosen, self._patches, self._imports, lambda name: None, _stood_down)


def _stood_down(name: str, reason: str) -> None:
    faults.say(f"the fix {name} stands down: {reason}")
