"""Our faults stay ours: each costs one warning and some data, never the job."""

from __future__ import annotations

import contextlib
import signal
import sys
from typing import Callable, Iterator

PREFIX = "paddle-compile-prof: "
MAX_CAUSE_LENGTH = 200

listeners: list[Callable[[str], None]] = []
_reported: set[str] = set()


def say(message: str) -> None:
    """Writes a line to standard error, past any `sys.stderr` that the script has put there."""
    write_to_standard_error(f"{PREFIX}{_masked(message)}\n")


def write_to_standard_error(text: str) -> None:
    """Writes unbuffered: text left in the buffer of a broken pipe would change the exit status."""
    if sys.__stderr__ is not None:  # else descriptor 2 may be some file of the script's
        with contextlib.suppress(OSError), open(2, "wb", closefd=False) as stream:
            stream.write(text.encode(sys.__stderr__.encoding, "backslashreplace"))


def report(part: str, error: BaseException) -> None:
    """Warns, once for each part, that it failed and that the job carries on."""
    raise_if_the_jobs(error)
    if part in _reported:
        return
    _reported.add(part)
    message = f"{part} failed ({cause_of(error)}), so some of its data is missing"
    say(f"warning: {message}")
    for listener in listeners:
        listener(message)


def cause_of(error: BaseException) -> str:
    return " ".join(_masked(f"{type(error).__name__}: {error}").split())[:MAX_CAUSE_LENGTH]


@contextlib.contextmanager
def contained(part: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        report(part, error)


def reset() -> None:
    """Lets the next recording give its own warnings."""
    listeners.clear()
    _reported.clear()


def raise_if_the_jobs(error: BaseException) -> None:
    """Raises an error again if the script's signal handler, as for a timeout, has raised it."""
    import traceback  # too slow to import for every launch

    handlers = (signal.getsignal(number) for number in range(1, signal.NSIG))
    codes = [getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers]
    if any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__)):
        raise error


def _masked(text: str) -> str:
    from paddle_compile_hooks.shared.masking import masked  # a job that says nothing is spared it

    return masked(text)
