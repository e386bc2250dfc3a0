"""What a stack is doing when it is not compiling, and what it is waiting for.

A pattern is for a frame's `file:function`. The first row that fits any frame of a stack counts.
"""

from __future__ import annotations

import functools
import re
from typing import Iterable, NamedTuple, Sequence

from paddle_compile_hooks.shared.origins import USER, Origins
from profiler.analysis.paddle_facts import ACTIVITY_FRAMES, MODEL_CALL, PEER_CALL
from profiler.analysis.stacks.samples import is_import
from profiler.analysis.time.slices import Activity
from profiler.capture.model import Frame, Stack


class Awaited(NamedTuple):
    what: str
    advice: str


PEERS = Awaited(
    "a peer",
    "The delay is not in this process. Check that every rank has started, that it can be reached "
    "at its endpoint, and what the report of the last one to arrive says.",
)
HOST = Awaited(
    "a host",
    "Check the address, the proxy and the network. If this is a download, fetch it beforehand.",
)
CHILD = Awaited(
    "a child process",
    "The time goes in that process. If its result is the same each time, keep that and reuse it.",
)
DISK = Awaited("a disk", "Copy what is read here to a local disk, or read less of it.")
LOADER = Awaited(
    "the data loader's first batch",
    "Make the dataset's `__getitem__` do less, or the first batches smaller.",
)
LOCK = Awaited("a lock or another thread", "Find what holds it: this thread has nothing to do.")
FILE_LOCK = Awaited("a file lock", "Another process holds it, or one that died has left it behind.")
PIPE = Awaited("a pipe", "The delay is in the process at the other end of it.")

_AWAITED = {
    PEERS: PEER_CALL,
    LOADER: ACTIVITY_FRAMES[Activity.DATA],
    FILE_LOCK: r"^filelock/|file_baton\.py",
    CHILD: r"^(subprocess\.py|multiprocessing/(popen_\w+|process|pool)\.py)",
    HOST: r"^(socket\.py|ssl\.py|http/|urllib3?/|requests/|httpx/|httpcore/)",
    LOCK: r"^(threading\.py:(wait|join|acquire|_wait_for)|queue\.py|multiprocessing/(sync|queue))",
}
_WORKER_START = r"^multiprocessing/process\.py:(_bootstrap|run)$"


def activity_of(stack: Stack) -> Activity:
    fitting = (activity for activity, rows in ACTIVITY_FRAMES.items() if _fits(rows, stack))
    return next(fitting, Activity.SCRIPT)


def awaited_in(stack: Stack) -> Awaited | None:
    """Returns what the stack waits for. Only the calls below the user's last line can tell."""
    below = below_the_user(stack)
    return next((awaited for awaited, rows in _AWAITED.items() if _fits(rows, below)), None)


def may_await_a_client(stack: Stack) -> bool:
    """Returns whether a server's sleeping stack shows no other thing that it waits for."""
    is_at_work = is_import(stack) or activity_of(stack) is Activity.EXECUTING
    return awaited_in(stack) in (None, LOCK) and not is_at_work


def waits_outside(stack: Iterable[Sequence[object]]) -> bool:
    """Returns whether a sampler's stack ends in a call that waits for a host or a file's lock."""
    file, _, function = list(stack)[-1]
    short = Origins().place(str(file)).file
    is_outside = any(_fits_frame(_AWAITED[each], short, function) for each in (HOST, FILE_LOCK))
    return is_outside and not str(function).endswith("accept")


def calls_a_model(stack: Iterable[Sequence[object]]) -> bool:
    """Returns whether it is inside a model's call. It also takes the sampler's own frames."""
    return _fits(MODEL_CALL, stack)


def package_of(frame: Frame) -> str:
    return re.split(r"/|\.py$", frame.file)[0]


def below_the_user(stack: Stack) -> Stack:
    """Returns the calls below the user's last line, and below those that start a worker."""
    above = (d for d, f in enumerate(stack) if f.origin == USER or _fits(_WORKER_START, [f]))
    return stack[max(above, default=-1) + 1 :]


def _fits(pattern: str, stack: Iterable[Sequence[object]]) -> bool:
    return any(_fits_frame(pattern, frame[0], frame[2]) for frame in stack)


@functools.lru_cache(maxsize=1 << 16)
def _fits_frame(pattern: str, file: str, function: str) -> bool:
    return bool(re.search(pattern, f"{file}:{function.rpartition('.')[2]}"))
