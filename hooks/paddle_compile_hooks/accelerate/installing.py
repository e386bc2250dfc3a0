"""The entry of this package: applies the fixes and turns on the cache, as the user chose.

Each part is imported only if it was asked for.
"""

from __future__ import annotations

import os

from paddle_compile_hooks.accelerate import fixes
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.import_callbacks import ImportWatcher
from paddle_compile_hooks.runtime.op_stacks import hide_from_sot
from paddle_compile_hooks.shared.options import Choice

# Turns `verify` on for a script that calls `apply_fixes()`, with no edit of it.
VERIFY_VARIABLE = "PADDLE_COMPILE_PROF_CHECK_FIXES"

_alone: list[Hooks] = []


def install(choice: Choice, hooks: Hooks, cpp: bool = True) -> None:
    """Changes the imported Paddle until `hooks` is closed, and tells `hooks.note` of a refusal."""
    if choice.verify or os.environ.get(VERIFY_VARIABLE) == "1":
        from paddle_compile_hooks.accelerate import comparisons

        comparisons.verify(hooks)
    fixes.install(choice, hooks, cpp)
    if choice.cache:
        from paddle_compile_hooks.accelerate.cache import predictors

        predictors.install(choice, hooks, cpp)


def install_alone(choice: Choice, imports: ImportWatcher, cpp: bool = True) -> None:
    """Installs with no profiling, for production jobs, until `remove_alone`."""
    hooks = Hooks(imports, note=lambda text: None)
    _alone.append(hooks)

    def start(paddle: object) -> None:
        with faults.contained("applying the fixes"):
            hide_from_sot()
            install(choice, hooks, cpp)

    fixes.install_early(choice, hooks)
    imports.when_paddle_is_ready(start)


def remove_alone() -> None:
    while _alone:
        _alone.pop().close()
