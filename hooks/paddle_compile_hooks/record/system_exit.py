"""Finds the status of a script that ends by `SystemExit`, which Python drops before `atexit`."""

from __future__ import annotations

import ctypes
import gc
import sys
from types import BuiltinFunctionType
from typing import Any, Callable

from paddle_compile_hooks.runtime.wrappers import as_builtin, leave_traceback

_kept: list[object] = []  # specialised bytecode may go on pointing at a property's getter


class SystemExitWatcher:
    """Keeps the `SystemExit` that nothing has caught.

    Python reads that one's `code` when no frame is left, so a property in its place can tell it
    from all the others.
    """

    def __init__(self) -> None:
        self.uncaught: SystemExit | None = None
        self._member = member = vars(SystemExit)["code"]
        self._exit = sys.exit
        self._twin = _raising_an_instance(sys.exit)

        def read(error: SystemExit) -> Any:
            if sys._getframe().f_back is None:
                self.uncaught = error
            return member.__get__(error)

        _kept.append(read)
        _set_code(property(read, member.__set__, member.__delete__))

    def close(self) -> None:
        _set_code(self._member)
        if self._twin is not None:
            _swap_bodies(self._exit, self._twin)


def _set_code(descriptor: object) -> None:
    """A builtin type refuses `setattr`, so this writes to the dictionary behind its proxy."""
    (attributes,) = gc.get_referents(vars(SystemExit))
    _replaced = attributes["code"]  # alive until the cache has forgotten it
    attributes["code"] = descriptor
    sys._clear_type_cache()


def _raising_an_instance(exit: Callable[..., Any]) -> Callable[..., Any] | None:
    """Before Python 3.12, `sys.exit` makes no `SystemExit` object unless something catches it.

    So this catches it once. The function itself is changed, since `sys.exit(main())` has looked it
    up before `main` can enable the profiler. Returns the builtin that now has its old body.
    """
    if sys.version_info >= (3, 12) or not isinstance(exit, BuiltinFunctionType):
        return None

    def catching(*args: Any, **kwargs: Any) -> None:
        try:
            twin(*args, **kwargs)
        except BaseException:
            leave_traceback()
            raise

    twin = as_builtin(catching, exit)
    _swap_bodies(exit, twin)
    return twin


def _swap_bodies(one: Any, other: Any) -> None:
    """Swaps what two builtins call. The layout is `PyCFunctionObject`'s, up to Python 3.11."""
    _owners = one.__self__, other.__self__  # safe from the collector while half is swapped
    size = (type(one).__basicsize__ - object.__basicsize__) // ctypes.sizeof(ctypes.c_void_p)
    first, second = (
        (ctypes.c_void_p * size).from_address(id(each) + object.__basicsize__)
        for each in (one, other)
    )
    # The definition and `self` move, as does the vectorcall. The module and weak references stay.
    ours: list[Any] = first[:]
    theirs: list[Any] = second[:]
    first[:], second[:] = theirs[:2] + ours[2:4] + theirs[4:], ours[:2] + theirs[2:4] + ours[4:]
