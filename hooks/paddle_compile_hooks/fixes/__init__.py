"""Removes known stalls from the imported Paddle, without changing what it builds or computes.

A fix is a module in one of the packages here, named after its row in `known_stalls`. It has:

- `apply(patches)`, which may raise `StandDown`;
- `RELIES_ON`, the Python functions that it replaces or that were read to be sure of it;
- `NEEDS_VERIFIED_COMMIT = True`, if it also relies on how Paddle's C++ behaves.
"""

from __future__ import annotations

import importlib
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from paddle_compile_hooks import faults
from paddle_compile_hooks.cpp import library
from paddle_compile_hooks.fixes import verification
from paddle_compile_hooks.fixes.cpp import comparisons
from paddle_compile_hooks.patching.hooks import Hooks
from paddle_compile_hooks.patching.import_callbacks import ImportWatcher
from paddle_compile_hooks.patching.patches import MissingTarget, module_of
from paddle_compile_hooks.recording.op_stacks import hide_our_frames
from paddle_compile_hooks.shared import capabilities
from paddle_compile_hooks.shared.known_stalls import BY_NAME
from paddle_compile_hooks.shared.options import Choice

_MODULES = {
    path.stem.replace("_", "-"): f"{__name__}.{path.parent.name}.{path.stem}"
    for path in Path(__file__).parent.glob("*/*.py")
}
NAMES = tuple(name for name in BY_NAME if name in _MODULES)

_applied = SimpleNamespace()  # each name is set as one of its fix's patches, and goes with them


class StandDown(Exception):
    """The fix cannot be applied here. The message says why."""


def module(name: str) -> Any:
    return importlib.import_module(_MODULES[name])


def is_meant_for_this_paddle(name: str) -> bool:
    return capabilities.imported().is_among(BY_NAME[name].since, BY_NAME[name].before)


def is_in_cpp(name: str) -> bool:
    return _MODULES.get(name, "").startswith(f"{__name__}.cpp.")


def available(cpp: bool = True) -> list[str]:
    """The fixes that would apply. Modules that are not imported yet are taken on trust."""
    meant = filter(is_meant_for_this_paddle, NAMES)
    return [name for name in meant if _objection(name, cpp) is None]


def applied() -> list[str]:
    """The fixes that are in place in this process, whoever asked for them."""
    return list(vars(_applied))


def install(choice: Choice, hooks: Hooks, cpp: bool = True) -> None:
    """Applies each fix once its modules are imported, and says of each other one why not."""

    def attempt(*names: str) -> None:
        refused: dict[str, list[str]] = {}  # those with one reason share one line
        for name in names:
            try:
                try_one(name)
            except (StandDown, MissingTarget) as refusal:
                refused.setdefault(str(refusal), []).append(name)
            except Exception as error:
                refused.setdefault(f"{type(error).__name__}: {error}", []).append(name)
        for reason, alike in refused.items():
            message = f"not applying {', '.join(alike)}: {reason}"
            faults.say(message)
            hooks.note(message)

    def try_one(name: str) -> None:
        if name in applied():
            return
        awaited = _awaited_module(name, cpp)
        if awaited is not None:
            hooks.imports.when_imported(awaited, lambda _: attempt(name))
            return
        with hooks.patches.all_or_nothing():
            module(name).apply(hooks.patches)
            hooks.patches.set(_applied, name, True)

    if choice.verify or os.environ.get(comparisons.VERIFY_VARIABLE) == "1":
        comparisons.verify(hooks)
    wanted = filter(is_meant_for_this_paddle, NAMES) if choice.all else choice.only
    attempt(*(name for name in sorted(set(wanted), key=NAMES.index) if name not in choice.skip))


def install_alone(choice: Choice) -> Hooks:
    """With no profiling, for production jobs. Closing the result undoes the fixes."""
    hooks = Hooks(ImportWatcher(), note=lambda text: None)

    def start(paddle: object) -> None:
        with faults.contained("applying the fixes"):
            hide_our_frames(hooks.patches)
            install(choice, hooks)

    hooks.imports.when_paddle_is_ready(start)
    return hooks


def _objection(name: str, cpp: bool) -> str | None:
    if is_in_cpp(name):
        if not cpp:
            return "the C++ layer is turned off"
        try:
            library.load()
        except library.Unavailable as reason:
            return str(reason)
    return verification.objection(name, module(name))


def _awaited_module(name: str, cpp: bool) -> str | None:
    """Objections are raised at once, as far as the imported modules show any."""
    if not is_meant_for_this_paddle(name):
        raise StandDown(f"Paddle {capabilities.imported().version} has no such stall")
    objection = _objection(name, cpp)
    if objection is not None:
        raise StandDown(objection)
    needed = filter(capabilities.imported().has, map(module_of, module(name).RELIES_ON))
    return next((each for each in needed if each not in sys.modules), None)
