"""The cache's folder and its entries. It needs no Paddle.

An entry is one file: a line with `MAGIC` and the header's checksum, a line with the header as
JSON, and then blobs. The header has the size and the checksum of each blob.
"""

from __future__ import annotations

import binascii
import concurrent.futures
import contextlib
import fcntl
import itertools
import json
import os
import re
import stat
from typing import IO, Any, Callable, Iterable, Iterator, NamedTuple, Sequence, TypeVar

from paddle_compile_hooks.accelerate.cache import Declined

MAGIC = b"paddle-compile-prof predictor 2"
LIMIT_VARIABLE, DEFAULT_LIMIT_MB = "PADDLE_COMPILE_PROF_CACHE_MB", 4000

_SUFFIX = ".paddle-compile-prof"
_OURS = re.compile(rf"[0-9a-f]{{64}}(?P<draft>\.[0-9a-f]{{16}}\.draft)?{re.escape(_SUFFIX)}")
_MAX_HEADER_BYTES = 2**26
_MAX_THREADS = 4

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Damaged(Exception):
    """An entry is not as it was written, or is of another format."""


class Untrusted(Declined):
    """Someone else may have written what is there."""


class File(NamedTuple):
    name: str
    size: int
    last_used: float
    is_draft: bool


class Entry:
    """An open entry. Each part is checked as it is read, so no later change to it can matter."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        first, header = file.readline(100), file.readline(_MAX_HEADER_BYTES)
        if first != _first_line(header):
            raise Damaged
        self.header: dict[str, Any] = json.loads(header)
        sizes = (size for size, _ in self.header["blobs"])
        self._starts = list(itertools.accumulate([file.tell(), *sizes]))

    def read(self, index: int) -> bytes:
        buffer = bytearray(self.header["blobs"][index][0])
        self.read_into(index, memoryview(buffer))
        return bytes(buffer)

    def read_into(self, index: int, buffer: memoryview) -> None:
        done = 0
        while done < len(buffer):  # one call reads 2 GB at most
            count = os.preadv(self.file.fileno(), [buffer[done:]], self._starts[index] + done)
            if not count:
                raise Damaged
            done += count
        if _sum_of(buffer) != self.header["blobs"][index]:
            raise Damaged

    def mark_as_used(self) -> None:
        with contextlib.suppress(OSError):  # a read-only folder still hits
            os.utime(self.file.fileno())


class Store:
    """The folder, held open so that it cannot be swapped once it has been checked."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)

    def close(self) -> None:
        os.close(self._folder)

    def check_trust(self) -> None:
        _check_trust(self.path, os.fstat(self._folder))

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[Entry]:
        """Raises `FileNotFoundError` where there is no such entry."""
        with self._open(name) as file:
            yield Entry(file)

    @contextlib.contextmanager
    def open_trusted(self, key: str) -> Iterator[Entry]:
        name = key + _SUFFIX
        path = os.path.join(self.path, name)
        _check_trust(path, os.stat(name, dir_fd=self._folder, follow_symlinks=False))
        with self.open(name) as entry:
            if entry.header["key"] != key:
                raise Damaged
            yield entry

    @contextlib.contextmanager
    def draft(self, header: dict[str, Any], blobs: Sequence[memoryview]) -> Iterator[Entry]:
        """Writes an entry, and publishes it with one rename if the block raises nothing."""
        line = json.dumps({**header, "blobs": in_parallel(_sum_of, blobs)}).encode() + b"\n"
        pieces: list[bytes | memoryview] = [_first_line(line), line, *blobs]
        self._make_room(sum(map(len, pieces)))
        name = f"{header['key']}.{os.urandom(8).hex()}.draft{_SUFFIX}"
        try:
            with self._open(name, "x+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)  # tells others that its writer is alive
                file.writelines(pieces)
                file.seek(0)
                yield Entry(file)
                folders = {"src_dir_fd": self._folder, "dst_dir_fd": self._folder}
                os.rename(name, header["key"] + _SUFFIX, **folders)
        finally:
            with contextlib.suppress(OSError):
                self.remove(name)

    def files(self) -> list[File]:
        """Ours, the least recently used first."""
        found = []
        for name in os.listdir(self._folder):
            ours = _OURS.fullmatch(name)
            with contextlib.suppress(FileNotFoundError):
                status = ours and os.stat(name, dir_fd=self._folder, follow_symlinks=False)
                if ours and status and stat.S_ISREG(status.st_mode):
                    found.append(File(name, status.st_size, status.st_mtime, bool(ours["draft"])))
        return sorted(found, key=lambda file: file.last_used)

    def headers(self) -> Iterator[dict[str, Any]]:
        for file in self.files():
            with contextlib.suppress(OSError, Damaged), self.open(file.name) as entry:
                yield entry.header

    def remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self._folder)

    def forget(self, key: str) -> None:
        self.remove(key + _SUFFIX)

    def _make_room(self, needed: int) -> None:
        limit, files = limit_bytes(), self.files()
        if needed > limit:
            sizes = f"{needed / 1e6:,.0f} MB, and {LIMIT_VARIABLE} allows {limit / 1e6:,.0f}"
            raise Declined(f"it takes {sizes}")
        for file in files:
            if file.is_draft and file.size:  # a writer locks its draft before it writes
                with contextlib.suppress(OSError), self._open(file.name) as draft:
                    fcntl.flock(draft, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    self.remove(file.name)
        entries = [file for file in files if not file.is_draft]
        while sum(file.size for file in entries) + needed > limit:
            self.remove(entries.pop(0).name)

    def _open(self, name: str, mode: str = "rb") -> IO[bytes]:
        def opener(name: str, flags: int) -> int:
            return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=self._folder)

        return open(name, mode, opener=opener)


def limit_bytes() -> float:
    given = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_MB)
    if not re.fullmatch(r"\d+(\.\d+)?", given):
        raise Declined(f"{LIMIT_VARIABLE} is a number of megabytes, not {given!r}")
    return float(given) * 1e6


def in_parallel(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """For reading and hashing, which release the GIL."""
    threads = min(len(os.sched_getaffinity(0)), _MAX_THREADS)
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def _check_trust(path: str, status: os.stat_result) -> None:
    if status.st_uid not in (0, os.geteuid()):
        raise Untrusted(f"{path} belongs to another user")
    if not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
        raise Untrusted(f"{path} is not a plain file")
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise Untrusted(f"others can write to {path}; `chmod go-w` ends that")


def _first_line(header: bytes) -> bytes:
    return b"%s %08x\n" % (MAGIC, binascii.crc32(header))


def _sum_of(blob: memoryview) -> list[int]:
    return [len(blob), binascii.crc32(blob)]
