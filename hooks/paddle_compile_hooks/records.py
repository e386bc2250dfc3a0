"""The capture's layout and record types. docs/formats.md describes each record."""

from __future__ import annotations

import json
from typing import Any, Callable, Iterable, Sequence

FORMAT = 1
VERSION = "0.1.0"

CAPTURE_FOLDER = "capture"
JOB_FILE = "job.jsonl"
SIDECAR_FILE = "sidecar.jsonl"
WRITE_FAILED_FILE = "write-failed"

# The job's records.
PROCESS = "process"
PADDLE = "paddle"
THREAD = "thread"
TENSOR = "tensor"
BLOCK = "block"
OPS = "ops"
DROPPED = "dropped"
REWIRED = "rewired"
BEGIN = "begin"
FINISH = "finish"
WARM_RUN = "warm-run"
RESCAN = "rescan"
HAZARD = "hazard"
FIX = "fix"
PROGRESS = "progress"
END = "end"

# The sidecar's records.
PROBE = "probe"
MEMORY = "memory"
SOURCE = "source"

# Records of either.
FRAME = "frame"
STACK = "stack"
SAMPLER = "sampler"
SAMPLES = "samples"
NOTE = "note"

RUN_LABEL = "Executor.run"
EAGER_SPAN = -1  # of an op that a job in dynamic mode builds outside any hook point

Record = Sequence[Any]
Emit = Callable[[Record], None]

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=str).encode


def append(path: str, records: Iterable[Record]) -> None:
    """Opens the file each time: a script may close descriptors that it does not know."""
    with open(path, "ab", buffering=0) as file:
        data = "".join([_encode(record) + "\n" for record in records]).encode("ascii")
        if file.write(data) != len(data):
            raise OSError("the disk is full")


class Symbols:
    """Numbers frames and stacks, and writes each the first time that it is seen."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._frames: dict[tuple[str, int, str], int] = {}
        self._stacks: dict[tuple[int | None, int], int] = {}

    def frame(self, site: tuple[str, int, str]) -> int:
        number = self._frames.get(site)
        if number is None:
            number = self._frames.setdefault(site, len(self._frames))
            self._emit((FRAME, number, *site))
        return number

    def stack(self, sites: Iterable[tuple[str, int, str]]) -> int | None:
        """`sites` has the outermost first. A stack is stored as its caller's plus one frame."""
        number = None
        for site in sites:
            key = (number, self.frame(site))
            if key not in self._stacks:
                self._stacks[key] = len(self._stacks)
                self._emit((STACK, self._stacks[key], *key))
            number = self._stacks[key]
        return number
