"""The key of an entry: a digest of each thing that the optimised predictor may depend on."""

from __future__ import annotations

import ctypes
import functools
import glob
import hashlib
import json
import mmap
import os
import re
from typing import IO, Any, Iterator

from paddle_compile_hooks.accelerate import wiring
from paddle_compile_hooks.accelerate.cache import Declined
from paddle_compile_hooks.accelerate.cache.store import in_parallel
from paddle_compile_hooks.shared import capabilities
from paddle_compile_hooks.shared.version import VERSION

PROGRAM, WEIGHTS = "the program", "the weights"

_CHUNK_BYTES = 2**20
_VARIABLES = re.compile(r"(FLAGS|DNNL|ONEDNN|MKL|MKLDNN|OPENBLAS|OMP|GOMP|KMP)_\w+")
_OF_THE_LOADER = "LD_PRELOAD", "GLIBC_TUNABLES"  # these choose the maths library and its kernels
# What only chooses a log's detail, a card, or where an install has its libraries.
_EXCLUDED = re.compile(r"\w+_VERBOSE|FLAGS_(call_stack_level|selected_\w+|\w+_dir)")


class Model:
    """The two files of a model, held open so that Paddle reads the very ones that were hashed."""

    def __init__(self, program: IO[bytes], weights: IO[bytes]) -> None:
        self.program, self.weights = program, weights
        self._stamps = self._stamps_now()
        self.digests = self._digests_now()

    def check_unchanged(self) -> None:
        """The stamps show an edit that was undone again."""
        if (self._digests_now(), self._stamps_now()) != (self.digests, self._stamps):
            raise Declined("its files changed while they were read")

    def _stamps_now(self) -> list[int]:
        return [os.fstat(file.fileno()).st_ctime_ns for file in (self.program, self.weights)]

    def _digests_now(self) -> dict[str, str]:
        return {PROGRAM: _file_digest(self.program), WEIGHTS: _file_digest(self.weights)}


def parts_of(model: Model, settings: Any) -> dict[str, str]:
    """The digest of each part of the key, under the words that a miss names it by."""
    flags = capabilities.core().globals()
    values = {
        "the Config": settings,
        "the CPU": [_cpu(), _arithmetic_mode()],
        "Paddle's build": _build(),
        "the profiler's version": VERSION,
        "the choice of fixes": wiring.connected(),
        **{name: flags[name] for name in flags.keys() if not _EXCLUDED.fullmatch(name)},  # noqa: SIM118
        **{f"${name}": value for name, value in _variables()},
    }
    return {**model.digests, **{part: digest(value) for part, value in values.items()}}


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def cause_of_miss(model: str, parts: dict[str, str], headers: list[dict[str, Any]]) -> str:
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


def _file_digest(file: IO[bytes]) -> str:
    def of_chunk(start: int) -> str:
        return hashlib.sha256(os.pread(file.fileno(), _CHUNK_BYTES, start)).hexdigest()

    return digest(in_parallel(of_chunk, range(0, os.fstat(file.fileno()).st_size, _CHUNK_BYTES)))


def _variables() -> Iterator[tuple[str, str]]:
    for name, value in os.environ.items():
        if name in _OF_THE_LOADER or (_VARIABLES.fullmatch(name) and not _EXCLUDED.fullmatch(name)):
            yield name, value


@functools.lru_cache(maxsize=None)
def _cpu() -> list[str]:
    with open("/proc/cpuinfo", encoding="ascii", errors="replace") as file:
        first = file.read(2**14).partition("\n\n")[0]
    return re.findall(r"^(?:vendor_id|flags)\s*:(.*)", first, re.MULTILINE)


def _arithmetic_mode() -> int:
    """How this thread rounds, and whether it flushes denormals: MXCSR, less its status bits."""
    environment = (ctypes.c_uint32 * 8)()
    ctypes.CDLL("libm.so.6").fegetenv(environment)
    return int(environment[7]) >> 6


@functools.lru_cache(maxsize=None)
def _build() -> list[Any]:
    """A library's first page holds its build id and the size of each segment."""
    paddle, found = capabilities.imported(), []
    for folder in "base", "libs":
        for path in sorted(glob.glob(os.path.join(glob.escape(paddle.root), folder, "*.so*"))):
            with open(path, "rb") as library:
                found.append(hashlib.sha256(library.read(mmap.PAGESIZE)).hexdigest())
    return [paddle.version, paddle.commit, os.confstr("CS_GNU_LIBC_VERSION"), *found]
