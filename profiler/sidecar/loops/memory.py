"""Reads the bytes of a process that keeps running."""

from __future__ import annotations

import os
import struct
from array import array

from profiler.sidecar.loops.layouts import WORD

_LARGEST_READ = 1 << 22
_WORD = struct.Struct("q")
_INT = struct.Struct("i")


class Torn(Exception):
    """The memory does not hold what it should: the job changed it while it was being read."""


def require(condition: object) -> None:
    if not condition:
        raise Torn


def word_at(data: bytes, offset: int) -> int:
    value: int = _WORD.unpack_from(data, offset)[0]
    return value


def int_at(data: bytes, offset: int) -> int:
    value: int = _INT.unpack_from(data, offset)[0]
    return value


class Memory:
    """An open `/proc/PID/mem`. A bad address is an error here, never a fault in the job."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def read(self, address: int, size: int) -> bytes:
        if not 0 <= size <= _LARGEST_READ:
            raise Torn
        try:
            data = os.pread(self._descriptor, size, address)
        except (OSError, OverflowError):
            raise Torn from None
        if len(data) != size:
            raise Torn
        return data

    def word(self, address: int) -> int:
        return word_at(self.read(address, WORD), 0)

    def words(self, address: int, count: int) -> array[int]:
        return array("q", self.read(address, count * WORD))

    def c_string(self, address: int) -> str:
        return self.read(address, 128).partition(b"\0")[0].decode(errors="replace")
