"""Takes off what terminals, launchers and web pages add to a log, and parts its ranks."""

from __future__ import annotations

import html
import re
from typing import Iterable, Iterator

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
