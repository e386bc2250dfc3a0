"""What a stack is doing when it is not compiling, and what it is waiting for.

A pattern is for a frame's `file:function`. The first row that fits any frame of a stack counts.
"""

from __future__ import annotations

import functools
import re
from typing import Iterable, NamedTuple, Sequence

from paddle_compile_hooks.origins import USER
from paddle_compile_hooks.records import IMPORT
from profiler.analysis.samples import is_import
from profiler.capture.model import Stack

DATA = "data"
FILLING = "filling weights"
LOADING = "loading weights"
FIRST_STEP = "the first step"
SCRIPT = "the script's own work"

_MODEL_CALL = (
    r"paddle/(nn/layer|fluid/dygraph)/layers\.py:__call__$"
    r"|paddle/.*/(program_translator|partial_program|pir_partial_program)\.py:__call__$"
)
_ACTIVITIES = {
    DATA: r"paddle/(io|dataset|reader|\w+/datasets|fluid/dataloader)/|paddle/\w+/reader\.py|^datasets/",
    FILLING: (
        r"paddle/(nn|fluid)/initializer|paddle/\w+/layer_helper_base\.py:create_parameter$"
        r"|:_?(init_weights?|weights?_init|reset_parameters)$"
    ),
    LOADING: (
        r"paddle/(framework|static|fluid)/io\.py:_?(load|set_program_state)|^safetensors/"
        r"|paddle/.*:set_state_dict$|:from_pretrained$"
    ),
    FIRST_STEP: (
        rf"{_MODEL_CALL}|paddle/.*_patch_methods\.py:backward$|paddle/\w+/executor\.py:run$"
        r"|paddle/optimizer/\w+\.py:(step|minimize)$|paddle/nn/functional/"
    ),
}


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
    "Profile the dataset's `__getitem__` with `num_workers=0`, or make the first batches smaller.",
)
LOCK = Awaited("a lock or another thread", "Find what holds it: this thread has nothing to do.")
FILE_LOCK = Awaited("a file lock", "Another process holds it, or one that died has left it behind.")

_AWAITED = {
    PEERS: r"paddle/distributed/|paddle/.*:wait_server_ready$",
    LOADER: _ACTIVITIES[DATA],
    FILE_LOCK: r"^filelock/|file_baton\.py",
    CHILD: r"^(subprocess\.py|multiprocessing/(popen_\w+|process|pool)\.py)",
    HOST: r"^(socket\.py|ssl\.py|http/|urllib3?/|requests/|httpx/|httpcore/)",
    LOCK: r"^(threading\.py:(wait|join|acquire|_wait_for)|queue\.py|multiprocessing/synchronize)",
}


def activity_of(stack: Stack) -> str:
    if is_import(stack):
        return IMPORT + _package_in(stack)
    return next((name for name, rows in _ACTIVITIES.items() if _fits(rows, stack)), SCRIPT)


def awaited_in(stack: Stack) -> Awaited | None:
    """Only the calls below the user's last line tell: above it may be a launcher or a thread."""
    below = _below_the_user(stack)
    return next((awaited for awaited, rows in _AWAITED.items() if _fits(rows, below)), None)


def calls_a_model(stack: Iterable[Sequence[object]]) -> bool:
    """Also for the sampler's own frames, which have whole paths and qualified names."""
    return _fits(_MODEL_CALL, stack)


def _package_in(stack: Stack) -> str:
    """The outermost one: what it imports in turn is part of its cost."""
    files = (frame.file for frame in _below_the_user(stack) if frame.function == "<module>")
    return re.split(r"/|\.py$", next((file for file in files if file[:1] != "<"), "others"))[0]


def _below_the_user(stack: Stack) -> Stack:
    last = max((depth for depth, frame in enumerate(stack) if frame.origin == USER), default=-1)
    return stack[last + 1 :]


def _fits(pattern: str, stack: Iterable[Sequence[object]]) -> bool:
    return any(_fits_frame(pattern, frame[0], frame[2]) for frame in stack)


@functools.lru_cache(maxsize=1 << 16)
def _fits_frame(pattern: str, file: str, function: str) -> bool:
    return bool(re.search(pattern, f"{file}:{function.rpartition('.')[2]}"))
