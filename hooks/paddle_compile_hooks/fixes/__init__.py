"""Removes known stalls from the imported Paddle, without changing the programs that it builds."""

from __future__ import annotations

import sys
from typing import Callable, Iterable, Mapping, Sequence

from paddle_compile_hooks.fixes import legacy, pir
from paddle_compile_hooks.fixes.fix import Fix
from paddle_compile_hooks.fixes.verification import objection
from paddle_compile_hooks.imports import ImportWatcher, paddle_has
from paddle_compile_hooks.patching import Patches

__all__ = ["FIXES", "Fix", "available", "install", "select"]

FIXES = (*legacy.FIXES, *pir.FIXES)


def select(only: Sequence[str] = (), skip: Sequence[str] = ()) -> list[Fix]:
    """The fixes named in `only`, or all of them, less those in `skip`."""
    names = sorted({fix.name for fix in FIXES})
    for name in (*only, *skip):
        if name not in names:
            raise ValueError(f"there is no fix named {name!r}; the fixes are {', '.join(names)}")
    return [fix for fix in FIXES if fix.name in (only or names) and fix.name not in skip]


def available() -> list[str]:
    """The fixes that would apply. Modules that are not imported yet are taken on trust."""
    names = []
    for fix in FIXES:
        digests = _digests(fix)
        imported = {key: value for key, value in digests.items() if _module(key) in sys.modules}
        if digests and objection(imported) is None and all(map(_exists, digests)):
            names.append(fix.name)
    return names


def install(
    fixes: Iterable[Fix],
    patches: Patches,
    imports: ImportWatcher,
    applied: Callable[[str], None],
    stood_down: Callable[[str, str], None],
) -> None:
    """Applies each fix that is meant for the imported Paddle, once its modules are imported."""

    def attempt(fix: Fix) -> None:
        digests = _digests(fix)
        missing = [module for module in map(_module, digests) if module not in sys.modules]
        if missing and not paddle_has(missing[0]):
            stood_down(fix.name, f"this release has no {missing[0]}")
            return
        if missing:
            imports.when_imported(missing[0], lambda module: attempt(fix))
            return
        try:
            reason = objection(digests)
            if reason is None:
                fix.apply(patches)
        except NotImplementedError as refusal:
            reason = str(refusal)
        except Exception as error:
            reason = f"it failed with {type(error).__name__}: {error}"
        if reason is None:
            applied(fix.name)
        else:
            stood_down(fix.name, reason)

    for fix in fixes:
        if _digests(fix):
            attempt(fix)


def _digests(fix: Fix) -> Mapping[str, str]:
    """What the fix relies on in this generation of Paddle: nothing, if it is meant for another."""
    generation = getattr(sys.modules.get("paddle"), "__version__", "").partition(".")[0]
    for release, digests in fix.verified.items():
        if release.partition(".")[0] == generation:
            return digests
    return {}


def _exists(target: str) -> bool:
    return paddle_has(_module(target))


def _module(target: str) -> str:
    return target.partition(":")[0]
