"""What the legacy fixes share: each shows Paddle's own code only the few items that matter."""

from __future__ import annotations

import functools
import sys
import threading
from types import ModuleType
from typing import Any, Callable, Iterable, TypeVar

from paddle_compile_hooks.origins import HOOKS_ROOT
from paddle_compile_hooks.patching import Patches, locate
from paddle_compile_hooks.wrappers import Function, leave_traceback

T = TypeVar("T")


def caller() -> str:
    """The name of the function that called into our code."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(HOOKS_ROOT):
        frame = frame.f_back
    return frame.f_code.co_name


def by_output(ops: Iterable[Any]) -> dict[str, list[Any]]:
    """Variable name → the ops that write it, in order."""
    writers: dict[str, list[Any]] = {}
    for op in ops:
        for name in set(op.output_arg_names):
            writers.setdefault(name, []).append(op)
    return writers


def watch(patches: Patches, target: str, notice: Callable[[Any], None]) -> None:
    """Tells `notice` the object on which a method is about to run. Lean: some run for each op."""
    owner, name = locate(target)
    original = getattr(owner, name)

    @functools.wraps(original)
    def watched(self: Any, *args: Any, **kwargs: Any) -> Any:
        notice(self)
        try:
            return original(self, *args, **kwargs)
        except BaseException:
            leave_traceback()
            raise

    patches.set(owner, name, watched)


class Overlay:
    """A module as one of Paddle's files sees it: some names differ, and the rest show through."""

    def __init__(self, module: ModuleType, **names: Any) -> None:
        vars(self).update(names, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def sync_once(original: Function, program: Any, *args: Any, **kwargs: Any) -> Any:
    """Runs a pass that edits the program through Python alone, so that one sync is enough."""
    block = program.global_block()
    passing = Patches()
    passing.set(block, "_sync_with_cpp", functools.lru_cache(None)(block._sync_with_cpp))
    try:
        return original(*args, **kwargs)
    finally:
        passing.undo()


class Memo(threading.local):
    """Keeps indexes for one call of a function that is known not to outdate them."""

    _kept: dict[int, tuple[Any, Any]] | None = None

    @property
    def is_open(self) -> bool:
        return self._kept is not None

    def during(self, original: Function, *args: Any, **kwargs: Any) -> Any:
        outer, self._kept = self._kept, {}
        try:
            return original(*args, **kwargs)
        finally:
            self._kept = outer

    def of(self, subject: Any, build: Callable[[Any], T]) -> T:
        """`build(subject)`, which runs once for each subject while the memo is open."""
        if self._kept is None:
            return build(subject)
        if id(subject) not in self._kept:
            self._kept[id(subject)] = subject, build(subject)
        index: T = self._kept[id(subject)][1]
        return index
