"""Puts hooks on Paddle as its modules are imported. A fault in one hook costs that hook alone."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from typing import Any, Callable, Iterator

from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.import_callbacks import ImportWatcher
from paddle_compile_hooks.runtime.patches import MissingTarget, Patches, Wrap, indexed, module_of
from paddle_compile_hooks.runtime.wrappers import Arguments, Enter, Keywords, Leave, around
from paddle_compile_hooks.shared import capabilities


class Hooks:
    def __init__(self, imports: ImportWatcher, note: Callable[[str], None]) -> None:
        self.active = True  # once closed, a wrapper that someone still holds must do nothing
        self.patches = Patches()
        self.imports = imports
        self.note = note
        self.on_close: list[Callable[[], None]] = []

    def add(self, target: str, wrap: Wrap, expected: bool = True) -> None:
        """Wraps a target once its module is imported. An expected one that is missing is noted."""

        def patch(module: object = None) -> None:
            with self.installing(f"hooking {target}", expected):
                self.patches.wrap(target, wrap)

        if capabilities.imported().has(module_of(target)):
            self.imports.when_imported(module_of(target), patch)
        else:
            patch()

    def watch(self, targets: str, enter: Enter, leave: Leave | None = None) -> None:
        """Adds `wrappers.around` to those of the targets that this release has.

        Braces stand for each of the alternatives in them, as in a shell.
        """

        def enter_if_active(args: Arguments, kwargs: Keywords) -> Any:
            return enter(args, kwargs) if self.active else None

        alternatives = (part.split(",") for part in re.split("[{}]", targets))
        for target in map("".join, itertools.product(*alternatives)):
            part = f"watching {target}"
            wrap = functools.partial(around, part=part, enter=enter_if_active, leave=leave)
            self.add(target, wrap, expected=False)

    def after(self, targets: str, listener: Callable[[Arguments, Keywords, Any], object]) -> None:
        """Gives `listener` the arguments and the result of each call that has returned."""

        def leave(call: tuple[Arguments, Keywords], result: Any, error: object) -> None:
            if error is None:
                listener(*call, result)

        self.watch(targets, lambda *call: call, leave)

    @contextlib.contextmanager
    def installing(self, part: str, expected: bool = True) -> Iterator[None]:
        """Contains a block's fault, and then undoes all the patches that the block has made."""
        with faults.contained(part):
            try:
                with self.patches.all_or_nothing():
                    yield
            except MissingTarget as missing:
                if expected:
                    self.note(f"{missing} to hook")

    def close(self, restores: bool = True) -> None:
        """Makes the hooks do nothing and, with `restores`, takes them out of Paddle."""
        self.active = False
        self.imports.close()
        if restores:
            with indexed():
                self.patches.undo()
        while self.on_close:
            self.on_close.pop()()
