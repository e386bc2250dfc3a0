"""Turns a log's bytes into the plain text of each rank.

What terminals, launchers and web pages have added is taken off.
"""

from __future__ import annotations

import codecs
import gzip
import html
import io
import itertools
import re
import zlib
from typing import Iterable, Iterator

import charset_normalizer

from profiler.errors import ProfilerError

CHUNK_BYTES = 1 << 14

_GZIP_MAGIC = b"\x1f\x8b"
# The likeliest first. The third has a letter for every byte, so a broken character does no harm.
_ENCODINGS = ["utf_8", "gb18030", "cp866", "utf_16", "utf_16_le", "utf_16_be"]
_MOST_CHAOS = 2.0  # the library's default is for prose; binary files have about 3
_TERMINAL_CODES = bytes.maketrans(b"\b\x1b", b"  ")

MAX_RANKS = 512  # later ones are read as one
BLOCK_CHARS = 1 << 16

_COLOUR = re.compile(r"\x1b(?:\[[\d;?]{0,32}[A-Za-z]|\(B)")
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|nbsp|#39|#x27);")

# A prefix becomes a line end, which also mends a paste that has lost its own.
_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_DATES = (
    # A needle that is quick to look for, and the whole date.
    (
        r":\d\d (?:[A-Z]{3} )?20\d\d",
        rf"[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} +\d\d? {_TIME} (?:[A-Z]{{3}} )?20\d\d:?",
    ),
    (r"20\d\d[-/]\d\d[-/]", rf"\[?20\d\d[-/]\d\d[-/]\d\d[ T]{_TIME}(?:Z|[+-]\d\d:?\d\d)?\]?:?"),
    (r"\[\d\d:\d\d:", rf"\[{_TIME}\](?:[ W]?:)?(?:\s{{0,4}}\[Step \d+/\d+\])?"),
)
_DATE_PATTERNS = [(re.compile(needle), re.compile(date)) for needle, date in _DATES]
_QUOTE = re.compile(r"\n(?:> ?){1,8}")
_RANK = re.compile(
    r"""
      \[\d{1,9},(\d{1,6})\]<std(?:out|err)>:        # mpirun
    | \[(?:rank|default|worker)[ :_-]{0,2}(\d{1,6})\]:?
    | \n[ ]{0,3}(?:
          \[\d{1,9},(\d{1,6})\]:                    # mpirun, after Markdown ate the <stream>
        | (?:rank|worker|trainer|node)[ _-]?(\d{1,6})(?::|[ ]{1,20}\|)
        | (\d{1,4}):[ ]                             # srun --label
      )
    """,
    re.VERBOSE,
)

# Before a line end if there is one, or else after a word that no prefix has.
_SAFE_CUT = re.compile(r".+(?=\n)|.+[a-z]{7} |.+", re.DOTALL)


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
    """The text, in the encoding of the first chunk that is not plain ASCII."""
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
        matches = charset_normalizer.from_bytes(
            sample, threshold=_MOST_CHAOS, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        )
        # The library prefers what looks like prose, which is a help only with UTF-16's NULs.
        match = matches.best() if b"\0" in sample else min(matches, key=_rarity, default=None)
        if match is None:
            raise ProfilerError(f"{name} is a binary file, not a log in UTF-8, UTF-16 or GBK")
        yield from codecs.iterdecode(itertools.chain([chunk], chunks), match.encoding, "replace")


def _rarity(match: charset_normalizer.CharsetMatch) -> int:
    return min(map(_ENCODINGS.index, match.could_be_from_charset))


def split_ranks(blocks: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs of a rank's name and more of its text. The name is "" before the first prefix."""
    rank = ""
    known: set[str] = set()
    for text in map(_undated, blocks):
        parts: dict[str, list[str]] = {rank: []}
        start = 0
        for prefix in _RANK.finditer(text):
            parts[rank].append(text[start : prefix.start()])
            rank = f"rank {int(prefix[prefix.lastindex or 0])}"
            if rank not in known and len(known) >= MAX_RANKS:
                rank = "other ranks"
            known.add(rank)
            parts.setdefault(rank, []).append("\n")
            start = prefix.end()
        parts[rank].append(text[start:])
        yield from ((name, "".join(texts)) for name, texts in parts.items())


def plain_blocks(chunks: Iterable[str]) -> Iterator[str]:
    """The text without its decoration, cut where no prefix or colour code is split."""
    held = "\n"
    for chunk in chunks:
        held += chunk
        cut = _SAFE_CUT.match(held) if len(held) >= BLOCK_CHARS else None
        if cut:
            yield _undecorated(cut[0])
            held = held[cut.end() :]
    yield _undecorated(held)


def _undecorated(text: str) -> str:
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _COLOUR.sub("", text))
    return _QUOTE.sub("\n", text.replace("\xa0", " "))


def _undated(text: str) -> str:
    for needle, date in _DATE_PATTERNS:
        if needle.search(text):
            text = date.sub("\n", text)
    return text
