"""Turns a log's bytes into text."""

from __future__ import annotations

import codecs
import gzip
import io
import itertools
import re
import zlib
from typing import Iterator

from profiler.errors import ProfilerError

CHUNK_BYTES = 1 << 20

_GZIP_MAGIC = b"\x1f\x8b"
_ASCII_IN_UTF16 = re.compile(rb"(?:[ -~]\0){16}")
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f]")
_MOST_CONTROLS_IN_TEXT = 0.05  # random bytes have twice as many


def read_text(file: io.BufferedReader, name: str) -> Iterator[str]:
    """The text in chunks, with "\\n" for every kind of line end."""
    try:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        head = stream.read(CHUNK_BYTES)
        encoding = _encoding(head)
        sample = head.decode(encoding, "replace")
        if len(_CONTROL.findall(sample)) > _MOST_CONTROLS_IN_TEXT * len(sample):
            raise ProfilerError(f"{name} is a binary file, not a text log (plain or gzip)")
        chunks = itertools.chain([head], iter(lambda: stream.read(CHUNK_BYTES), b""))
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        yield from map(newlines.decode, codecs.iterdecode(chunks, encoding, "replace"))
    except (OSError, EOFError, zlib.error) as error:
        raise ProfilerError(f"cannot read {name}: {error}") from error


def _encoding(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    wide = _ASCII_IN_UTF16.search(head[:4096])
    if wide:
        return "utf-16-be" if wide.start() % 2 else "utf-16-le"
    return min(("utf-8-sig", "gb18030"), key=lambda e: head.decode(e, "replace").count("\ufffd"))
