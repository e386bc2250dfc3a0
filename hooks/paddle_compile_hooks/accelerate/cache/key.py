"""The key of an entry: a digest of each thing that the optimised predictor may depend on."""

from __future__ import annotations

import functools
import glob
import hashlib
import json
import mmap
import os
import re
import time
from typing import IO, Any, Iterable, Iterator

from paddle_compile_hooks.accelerate import wiring
from paddle_compile_hooks.accelerate.cache import Declined
from paddle_compile_hooks.accelerate.cache.store import in_parallel
from paddle_compile_hooks.runtime import system
from paddle_compile_hooks.shared import capabilities
from paddle_compile_hooks.shared.version import VERSION

PROGRAM, WEIGHTS = "the program", "the weights"

_RULES = 2  # raise it when an entry that was stored before would not be stored now
_CHUNK_BYTES = 2**20
_VARIABLES = re.compile(r"(FLAGS|DNNL|ONEDNN|MKL|MKLDNN|OPENBLAS|OMP|GOMP|KMP)_\w+")
_OF_THE_LOADER = "LD_PRELOAD", "GLIBC_TUNABLES"  # these choose the maths library and its kernels
# What only chooses a log's detail, a card, or where an install has its libraries.
_EXCLUDED = re.compile(r"\w+_VERBOSE|FLAGS_(call_stack_level|selected_\w+|\w+_dir)")


class Model:
    """The two files of a model, held open so that Paddle reads the very ones that were hashed."""

    def __init__(self, program: IO[bytes], weights: IO[bytes]) -> None:
        self.program, self.weights = program, weights
        self._statuses = self._statuses_now()
        self.size = sum(status.st_size for status in self._statuses)
        self.hash_seconds = 0.0  # of CPU time, in all threads
        self._digests: dict[str, str] = {}

    def stamp(self) -> list[tuple[int, int]]:
        """Returns the files' sizes and times. Those are enough to decline by, but never to hit."""
        return [(status.st_size, status.st_mtime_ns) for status in self._statuses]

    def hash(self) -> dict[str, str]:
        """Returns the model's two parts of the key."""
        for part, file in (PROGRAM, self.program), (WEIGHTS, self.weights):
            self._digests[part], seconds = _hash_file(file)
            self.hash_seconds += seconds
        return dict(self._digests)

    def check_unchanged(self) -> None:
        digests = [_hash_file(file)[0] for file in (self.program, self.weights)]
        # The times show an edit that was undone again.
        times = [[each.st_ctime_ns for each in at] for at in (self._statuses, self._statuses_now())]
        if digests != list(self._digests.values()) or times[0] != times[1]:
            raise Declined("its files changed while they were read")

    def _statuses_now(self) -> list[os.stat_result]:
        return [os.fstat(file.fileno()) for file in (self.program, self.weights)]


def parts_of(settings: Any) -> dict[str, str]:
    """Returns a digest of each part of the key but the model's, by the name that a miss uses."""
    flags = capabilities.core().globals()
    values = {
        "the Config": settings,
        "the CPU": [_cpu(), system.arithmetic_mode()],
        "Paddle's build": _build(),
        "the profiler's version": [VERSION, _RULES],
        "the choice of fixes": wiring.connected(),
        **{name: flags[name] for name in flags.keys() if not _EXCLUDED.fullmatch(name)},  # noqa: SIM118
        **{f"${name}": value for name, value in _variables()},
    }
    return {part: digest(value) for part, value in values.items()}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def cause_of_miss(model: str, parts: dict[str, str], headers: Iterable[dict[str, Any]]) -> str:
    """Names what differs from the nearest entry of the same file, or of a copy of it."""

    def differing(other: dict[str, str]) -> list[str]:
        return [part for part in {**parts, **other} if parts.get(part) != other.get(part)]

    candidates = [
        differing(header["parts"])
        for header in headers
        if header["model"] == model or header["parts"].get(WEIGHTS) == parts[WEIGHTS]
    ]
    changed = min(filter(None, candidates), key=len, default=None)
    if changed is None:
        return "there was no entry of this model"
    if "Paddle's build" in changed:  # and so do its flags
        return "Paddle's build changed"
    named = changed if len(changed) <= 3 else [*changed[:2], f"{len(changed) - 2} more settings"]
    return "the CPU differs" if named == ["the CPU"] else f"{' and '.join(named)} changed"


def _hash_file(file: IO[bytes]) -> tuple[str, float]:
    """Returns the digest of a file, and the CPU time that it took."""

    def hash_chunk(start: int) -> tuple[str, float]:
        began, chunk = time.thread_time(), os.pread(file.fileno(), _CHUNK_BYTES, start)
        return hashlib.sha256(chunk).hexdigest(), time.thread_time() - began

    chunks = in_parallel(hash_chunk, range(0, os.fstat(file.fileno()).st_size, _CHUNK_BYTES))
    return digest([each for each, _ in chunks]), sum(seconds for _, seconds in chunks)


def _variables() -> Iterator[tuple[str, str]]:
    for name, value in os.environ.items():
        if name in _OF_THE_LOADER or (_VARIABLES.fullmatch(name) and not _EXCLUDED.fullmatch(name)):
            yield name, value


@functools.lru_cache(maxsize=None)
def _cpu() -> list[str]:
    first = system.describe_cpus().partition("\n\n")[0]
    return re.findall(r"^(?:vendor_id|flags)\s*:(.*)", first, re.MULTILINE)


@functools.lru_cache(maxsize=None)
def _build() -> list[Any]:
    """Identifies Paddle's build. A library's first page has its build id and segments' sizes."""
    paddle, found = capabilities.imported(), []
    for folder in "base", "libs":
        for path in sorted(glob.glob(os.path.join(glob.escape(paddle.root), folder, "*.so*"))):
            with open(path, "rb") as library:
                found.append(hashlib.sha256(library.read(mmap.PAGESIZE)).hexdigest())
    return [paddle.version, paddle.commit, system.c_library(), *found]
