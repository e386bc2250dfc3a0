"""Turns a log's bytes into text."""

from __future__ import annotations

import codecs
import gzip
import io
import itertools
import zlib
from typing import Iterator

import charset_normalizer

from profiler.errors import ProfilerError

CHUNK_BYTES = 1 << 14

_GZIP_MAGIC = b"\x1f\x8b"
# The last has a letter for every byte, so a log with a broken character still opens.
_ENCODINGS = ["utf_8", "gb18030", "utf_16", "utf_16_le", "utf_16_be", "cp866"]
_MOST_CHAOS = 2.0  # the library's default is for prose; binary files have about 3
_TERMINAL_CODES = bytes.maketrans(b"\b\x1b", b"  ")


def read_text(file: io.BufferedReader, name: str) -> Iterator[str]:
    """The text in chunks, with "\\n" for every kind of line end."""
    try:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        for text in _decoded(stream, name):
            yield newlines.decode(text.replace("\0", "").replace("\ufeff", ""))
    except (OSError, EOFError, zlib.error) as error:
        raise ProfilerError(f"cannot read {name}: {error}") from error


def _decoded(stream: io.BufferedIOBase, name: str) -> Iterator[str]:
    """ASCII says nothing of the encoding, so the first chunk with anything else decides it."""
    chunks = iter(lambda: stream.read(CHUNK_BYTES), b"")
    for chunk in chunks:
        if chunk.isascii() and b"\0" not in chunk:
            yield chunk.decode()
            continue
        for _ in range(CHUNK_BYTES):  # to a byte that is never in the middle of a character
            if chunk[-1] < ord("0"):
                break
            chunk += stream.read(2 if b"\0" in chunk else 1)  # UTF-16 comes in pairs
        sample = chunk.translate(_TERMINAL_CODES).replace(b"\0" * 4, b"")
        match = charset_normalizer.from_bytes(
            sample, threshold=_MOST_CHAOS, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        ).best()
        if match is None:
            raise ProfilerError(f"{name} is a binary file, not a log in UTF-8, UTF-16 or GBK")
        yield from codecs.iterdecode(itertools.chain([chunk], chunks), match.encoding, "replace")
