"""Holds back a notebook's Stop where it would kill the kernel or lose the report.

As Paddle builds an op, its C++ calls Python for the op's stack, and crashes if that raises. The
handler tells from its own stack whether it may raise, so an op pays only for one look at a flag.
"""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable, Iterator

# The innermost of these functions on the stack says whether an interrupt must wait.
must_wait: dict[CodeType, bool] = {}
is_pending = False

_previous: Any = signal.default_int_handler
_users = 0


def take_over() -> None:
    """Puts our handler before the present one. A kernel sets that anew for each cell."""
    global _previous, is_pending
    present = signal.getsignal(signal.SIGINT)
    if callable(present) and present is not _handle and _is_main_thread():
        _previous, is_pending = present, False
        signal.signal(signal.SIGINT, _handle)


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    global _users
    _users += 1
    take_over()
    try:
        yield
    finally:
        _users -= 1
        if not _users and signal.getsignal(signal.SIGINT) is _handle and _is_main_thread():
            signal.signal(signal.SIGINT, _previous)


def deliver() -> None:
    """Raises the pending interrupt, unless a function further out than the caller holds it too."""
    if is_pending and _is_main_thread():
        _handle(signal.SIGINT, sys._getframe(2))


def held_back(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a function, and raises any interrupt only after that."""
    try:
        with guarded():
            return function(*args)
    finally:
        deliver()


def allowed(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a function that may be interrupted, from one that may not."""
    if is_pending:
        _handle(signal.SIGINT, None)
    return function(*args)


def _handle(number: int, frame: FrameType | None) -> None:
    global is_pending
    caller = frame
    while caller and caller.f_code not in must_wait:
        caller = caller.f_back
    is_pending = bool(caller and must_wait[caller.f_code])
    if not is_pending:
        _previous(number, frame)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


must_wait.update({held_back.__code__: True, allowed.__code__: False})
