"""Removes known stalls from the imported Paddle, without changing what it builds or computes.

A fix is a module in one of the packages here, named after its row in `known_stalls`. It has:

- `apply(patches)`, which may raise `StandDown`;
- `RELIES_ON`, the Python functions that it replaces or that were read to be sure of it;
- `NEEDS_VERIFIED_COMMIT = True`, if it also relies on how Paddle's C++ behaves.

Those in `launch/` come before Paddle, and that package tells what they have.
"""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Callable, Iterable

from paddle_compile_hooks.accelerate import verification
from paddle_compile_hooks.accelerate.verification import StandDown
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.cpp import library
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.patches import MissingTarget, module_of
from paddle_compile_hooks.shared import capabilities
from paddle_compile_hooks.shared.known_stalls import BY_NAME
from paddle_compile_hooks.shared.options import Choice

_MODULES = {
    path.stem.replace("_", "-"): f"{__name__}.{path.parent.name}.{path.stem}"
    for path in Path(__file__).parent.glob("*/*.py")
}
NAMES = tuple(name for name in BY_NAME if name in _MODULES)
EARLY = tuple(name for name in NAMES if _MODULES[name].startswith(f"{__name__}.launch."))
OF_PADDLE = tuple(name for name in NAMES if name not in EARLY)

_applied = SimpleNamespace()  # each name is set as one of its fix's patches, and goes with them


def module(name: str) -> Any:
    return importlib.import_module(_MODULES[name])


def meant_for_this_paddle() -> list[str]:
    """The fixes whose stall the imported Paddle has."""
    is_among = capabilities.imported().is_among
    return [name for name in OF_PADDLE if is_among(BY_NAME[name].since, BY_NAME[name].before)]


def is_in_cpp(name: str) -> bool:
    return _MODULES.get(name, "").startswith(f"{__name__}.cpp.")


def available(cpp: bool = True) -> list[str]:
    """Paddle's fixes that would apply. Modules that are not imported yet are taken on trust."""
    return [name for name in meant_for_this_paddle() if _objection(name, cpp) is None]


def applied() -> list[str]:
    """The fixes that are in place in this process, whoever asked for them."""
    return list(vars(_applied))


def available_early() -> list[str]:
    """The fixes that need no Paddle, and that are in place or would apply now."""
    ready = (name for name in EARLY if module(name).AWAITS in (None, *sys.modules))
    return [name for name in ready if name in applied() or module(name).obstacle() is None]


def install_early(choice: Choice, hooks: Hooks) -> None:
    """Applies the fixes that need no Paddle."""

    def awaited(name: str) -> str | None:
        fix = module(name)
        if fix.AWAITS is not None and fix.AWAITS not in sys.modules:
            return str(fix.AWAITS)
        if fix.obstacle() is not None:
            raise StandDown(fix.obstacle())
        return None

    _attempt(filter(choice.has, EARLY), hooks, awaited)


def install(choice: Choice, hooks: Hooks, cpp: bool = True) -> None:
    """Applies the fixes of the imported Paddle."""
    wanted = filter(choice.has, meant_for_this_paddle() if choice.all else OF_PADDLE)
    _attempt(wanted, hooks, lambda name: _awaited_module(name, cpp))


def _attempt(names: Iterable[str], hooks: Hooks, awaited: Callable[[str], str | None]) -> None:
    """Applies each fix once its modules are imported, and says of each other one why not."""

    def try_one(name: str) -> None:
        if name in applied():
            return
        missing = awaited(name)
        if missing is not None:
            hooks.imports.when_imported(missing, lambda _: _attempt([name], hooks, awaited))
            return
        with hooks.patches.all_or_nothing():
            module(name).apply(hooks.patches)
            hooks.patches.set(_applied, name, True)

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


def _objection(name: str, cpp: bool) -> str | None:
    of_layer = library.objection(cpp) if is_in_cpp(name) else None
    return of_layer or verification.objection(name, module(name))


def _awaited_module(name: str, cpp: bool) -> str | None:
    """Objections are raised at once, as far as the imported modules show any."""
    if name not in meant_for_this_paddle():
        raise StandDown(f"Paddle {capabilities.imported().version} has no such stall")
    objection = _objection(name, cpp)
    if objection is not None:
        raise StandDown(objection)
    needed = filter(capabilities.imported().has, map(module_of, module(name).RELIES_ON))
    return next((each for each in needed if each not in sys.modules), None)
