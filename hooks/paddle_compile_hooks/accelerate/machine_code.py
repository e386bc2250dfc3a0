"""Describes a stretch of a library's machine code, so that two builds can be compared.

The bytes themselves hold addresses, which differ even between one release's wheels for two
Pythons. Where each call stands does not, and it shows what the compiler has inlined.
"""

from __future__ import annotations

import ctypes
import re
from typing import IO

_CALL = re.compile(b"(?=\xe8(....))", re.DOTALL)  # x86-64's, with the distance to its target
_CALL_SIZE = 5
_STUB = b"\xff\x25"  # the jump through a slot, with which an exported function is reached
_LAST_FUNCTION_SIZE = 4096  # at most
_MAX_SIZE = 2**20


def calls_between(path: str, first: str, last: str) -> str | None:
    """Lists the calls through slots in the code from one function to another, if there is such."""
    library = ctypes.CDLL(path)
    if not (hasattr(library, first) and hasattr(library, last)):
        return None
    base = ctypes.c_size_t.from_address(library._handle).value  # the first word of a `link_map`
    start, end = (ctypes.addressof(ctypes.c_char.in_dll(library, s)) - base for s in (first, last))
    if not 0 <= end - start < _MAX_SIZE:
        return None
    with open(path, "rb", buffering=0) as file:
        return _calls_in(file, start, end + _LAST_FUNCTION_SIZE)


def _calls_in(file: IO[bytes], start: int, end: int) -> str:
    """Lists each call's place, and a number for its callee. In the file no address can fault."""
    callees: dict[int, int] = {}
    calls = []
    for call in _CALL.finditer(_read(file, start, end - start)):
        distance = int.from_bytes(call[1], "little", signed=True)
        target = start + call.start() + _CALL_SIZE + distance
        if target in callees or (0 <= target < start and _read(file, target, len(_STUB)) == _STUB):
            calls.append((call.start(), callees.setdefault(target, len(callees))))
    return str(calls)


def _read(file: IO[bytes], start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)
