"""The cache's folder and its entries. It needs no Paddle.

An entry is one file: a line with `MAGIC` and the header's checksum, a line with the header as
JSON, and then blobs. The header has the size and the checksum of each blob. A draft is an entry
that is not yet published. A refusal is a header alone, which says why a model was not stored.
"""

from __future__ import annotations

import binascii
import contextlib
import itertools
import json
import math
import os
import re
import shutil
import stat
import threading
import time
from typing import IO, Any, Callable, Iterable, Iterator, NamedTuple, Sequence, TypeVar

from paddle_compile_hooks.accelerate.cache import Declined
from paddle_compile_hooks.runtime import system

MAGIC = b"paddle-compile-prof predictor 2"
LIMIT_VARIABLE, DEFAULT_LIMIT_MB = "PADDLE_COMPILE_PROF_CACHE_MB", 4000
RETRY_SECONDS = 24 * 3600  # after a failure that may not last
ENTRY, DRAFT, REFUSAL = "entry", "draft", "refusal"

_SUFFIX = ".paddle-compile-prof"
_OURS = re.compile(rf"[0-9a-f]{{64}}(\.[0-9a-f]{{16}})?(\.(?P<kind>{DRAFT}|{REFUSAL}))?\{_SUFFIX}")
_MAX_HEADER_BYTES = 2**26
_MAX_THREADS = 4

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Damaged(Exception):
    """An entry is not as it was written, or is of another format."""


class File(NamedTuple):
    name: str
    size: int
    last_used: float
    kind: str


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

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self._folder)

    def check_trust(self) -> None:
        """Raises `Declined` if someone else may have written to the folder."""
        _check_trust(self.path, os.fstat(self._folder))

    def files(self) -> list[File]:
        """Returns the cache's own files, the least recently used first."""
        found = []
        for ours in filter(None, map(_OURS.fullmatch, os.listdir(self._folder))):
            with contextlib.suppress(FileNotFoundError):
                status = self._status(ours[0])
                if stat.S_ISREG(status.st_mode):
                    kind = ours["kind"] or ENTRY
                    found.append(File(ours[0], status.st_size, status.st_mtime, kind))
        return sorted(found, key=lambda file: file.last_used)

    def headers(self) -> Iterator[dict[str, Any]]:
        """Yields the header of each entry that can be read."""
        for file in self.files():
            if file.kind == ENTRY:
                with contextlib.suppress(OSError, Damaged), self.open(file.name) as entry:
                    yield entry.header

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[Entry]:
        with self._open(name) as file:
            yield Entry(file)

    @contextlib.contextmanager
    def open_trusted(self, key: str, kind: str = ENTRY) -> Iterator[Entry]:
        """Raises `FileNotFoundError` where there is no such entry."""
        name = _name(key, kind)
        _check_trust(os.path.join(self.path, name), self._status(name))
        with self.open(name) as entry:
            if entry.header["key"] != key:
                raise Damaged
            yield entry

    @contextlib.contextmanager
    def draft(
        self, header: dict[str, Any], blobs: Sequence[memoryview], kind: str = ENTRY
    ) -> Iterator[None]:
        """Writes an entry, and publishes it with one rename if the block raises nothing.

        Only then are others removed to make room, so a failure loses none.
        """
        name = _name(f"{header['key']}.{os.urandom(8).hex()}", DRAFT)
        try:
            self._remove_abandoned_drafts()
            with self._open(name, "xb") as file:
                system.lock(file)  # tells others that its writer is alive
                line = json.dumps({**header, "blobs": in_parallel(_sum_of, blobs)}).encode() + b"\n"
                pieces: list[bytes | memoryview] = [_first_line(line), line, *blobs]
                size, (room, cause) = sum(map(len, pieces)), self._room()
                if size > room:
                    raise OSError(f"it takes {megabytes(size)}, and {cause} {megabytes(room)}")
                file.writelines(pieces)
                file.flush()
                yield
                folders = {"src_dir_fd": self._folder, "dst_dir_fd": self._folder}
                os.rename(name, _name(header["key"], kind), **folders)
        finally:
            with contextlib.suppress(OSError):
                self.remove(name)
        if kind == ENTRY:
            with contextlib.suppress(OSError):
                self._evict(but=_name(header["key"]))

    def refuse(self, header: dict[str, Any], is_final: bool) -> None:
        """Notes why a model was not stored, if the folder can be written."""
        until = None if is_final else time.time() + RETRY_SECONDS
        with contextlib.suppress(Declined, OSError):
            header = {**header, "until": until, "room": self._room()[0]}
            with self.draft(header, [], REFUSAL):
                pass

    def check_not_refused(self, key: str) -> None:
        """Raises `Declined` where an earlier launch could not store, and this one could not."""
        with contextlib.suppress(OSError, Damaged), self.open_trusted(key, REFUSAL) as refusal:
            if self._still_holds(refusal.header):
                raise Declined(f"an earlier launch did not store it: {refusal.header['reason']}")
            self.remove(_name(key, REFUSAL))

    def is_being_written(self, file: File) -> bool:
        with contextlib.suppress(OSError), self._open(file.name) as opened:
            return system.is_locked(opened)
        return False

    def remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name, dir_fd=self._folder)

    def discard(self, key: str) -> None:
        self.remove(_name(key))

    def _still_holds(self, refusal: dict[str, Any]) -> bool:
        if refusal["until"] is None:
            return True
        if _name(refusal["entry"]) in os.listdir(self._folder):  # another launch has stored it
            return False
        has_gained_room = self._room()[0] > max(refusal["room"], refusal["size"])
        return time.time() < refusal["until"] and not has_gained_room

    def _room(self) -> tuple[float, str]:
        """Returns the size of the largest entry that would fit, and what sets it."""
        disk = shutil.disk_usage(self.path)
        free = disk.free if disk.total else math.inf  # some file systems do not say
        return min((limit_bytes(), f"{LIMIT_VARIABLE} allows"), (free, "the disk has"))

    def _remove_abandoned_drafts(self) -> None:
        for file in self.files():
            # A writer locks its draft before it writes, so an empty one may be about to be locked.
            is_begun = file.size or time.time() > file.last_used + RETRY_SECONDS
            if file.kind == DRAFT and is_begun and not self.is_being_written(file):
                self.remove(file.name)

    def _evict(self, but: str) -> None:
        files = [file for file in self.files() if file.kind != DRAFT]
        excess = sum(file.size for file in files) - limit_bytes()
        for file in files:
            if excess > 0 and file.name != but:
                self.remove(file.name)
                excess -= file.size

    def _status(self, name: str) -> os.stat_result:
        return os.stat(name, dir_fd=self._folder, follow_symlinks=False)

    def _open(self, name: str, mode: str = "rb") -> IO[bytes]:
        def opener(name: str, flags: int) -> int:
            return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=self._folder)

        return open(name, mode, opener=opener)


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB"


def limit_bytes() -> float:
    given = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_MB)
    if not re.fullmatch(r"\d+(\.\d+)?", given):
        raise Declined(f"{LIMIT_VARIABLE} is a number of megabytes, not {given!r}")
    return float(given) * 1e6


def in_parallel(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Maps `work` over `items` in threads. It suits work that releases the GIL.

    Once the main thread has returned, `concurrent.futures` takes no work, and Python may refuse a
    new thread. So the calling thread works too, and alone if it must.
    """
    numbered = list(enumerate(items))
    pending = iter(numbered)  # each thread takes the next from it
    results: dict[int, _Result] = {}
    errors: list[BaseException] = []

    def drain() -> None:
        try:
            for index, item in pending:
                if not errors:
                    results[index] = work(item)
        except BaseException as error:
            errors.append(error)

    with contextlib.ExitStack() as helpers:
        with contextlib.suppress(RuntimeError):
            for _ in range(min(system.usable_cpus(), _MAX_THREADS, len(numbered)) - 1):
                helper = threading.Thread(target=drain)
                helper.start()
                helpers.callback(helper.join)
        drain()
    if errors:
        raise errors[0]
    return [results[index] for index, _ in numbered]


def _name(key: str, kind: str = ENTRY) -> str:
    return f"{key}{_SUFFIX}" if kind == ENTRY else f"{key}.{kind}{_SUFFIX}"


def _check_trust(path: str, status: os.stat_result) -> None:
    if not system.is_ours_or_roots(status):
        raise Declined(f"{path} belongs to another user")
    if not (stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode)):
        raise Declined(f"{path} is not a plain file")
    if status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise Declined(f"others can write to {path}; `chmod go-w` ends that")


def _first_line(header: bytes) -> bytes:
    return b"%s %08x\n" % (MAGIC, binascii.crc32(header))


def _sum_of(blob: memoryview) -> list[int]:
    return [len(blob), binascii.crc32(blob)]
