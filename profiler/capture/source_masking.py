"""Leaves comments out of Python source, and masks each string that is not known to be harmless.

`tokenize` will not do: the job's Python may be newer than this one, and a file may have changed
since it ran. Where the source makes no sense, all that may be inside a string is masked.
"""

from __future__ import annotations

import functools
import itertools
import re
from typing import Callable, Mapping, NamedTuple, Pattern, Sequence

from paddle_compile_hooks.shared.masking import MASK, is_secret, secrecy_of

IsHarmless = Callable[[str], bool]

CONTEXT_LINES = 3  # saved on each side of a line that ran

_CODE, _TEXT, _NUMBER, _COMMENT = range(4)  # what a character belongs to

_LONG_QUOTE = "\"{3}|'{3}"
_TOKEN = rf"""(?P<quote>{_LONG_QUOTE}|["'])|(?P<comment>#.*)|(?P<number>\b\d\w{{3,}})"""
_IN_FILE = re.compile(rf"{_TOKEN}|(?P<notebook_command>^[ \t]*(?:![^=\n]|%%?[A-Za-z]).*)", re.M)
_IN_FIELD = re.compile(rf"{_TOKEN}|[][(){{}}:]")
_FORMAT_PREFIX = re.compile(r"\b(?:[ft]r?|r[ft])\Z", re.IGNORECASE)
_ASSIGNED_NAME = re.compile(r"""(\w+)["'\]]*\s*[:=]=?\s*\w?["']?\Z""")


class Source:
    """A file's lines, of which any can be had without its comment and its secrets."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = [line.rstrip("\r\n").replace("\n", " ") for line in lines]
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self._lines)]
        self._kinds = _kinds_in("\n".join(self._lines))

    def masked(self, index: int, is_harmless: IsHarmless) -> str:
        line, start = self._lines[index], self._starts[index]
        at = len(line) - len(line.lstrip())
        shown = [line[:at]]
        for kind, run in itertools.groupby(self._kinds[start + at : start + len(line)]):
            piece = line[at : at + len(list(run))]
            if kind in (_TEXT, _NUMBER):
                name = _ASSIGNED_NAME.search(line, max(at - 80, 0), at)
                is_named = name and is_secret(piece, secrecy_of(name[1]))
                is_unknown = kind == _TEXT and not is_harmless(piece)
                shown.append(MASK if is_named or is_unknown else piece)
            elif kind == _CODE:
                shown.append(piece)
            at += len(piece)
        return "".join(shown).rstrip()


def masked_excerpts(lines: Mapping[int, str], is_harmless: IsHarmless) -> dict[int, str]:
    """Masks what an older capture has of a file, by line number.

    An excerpt may begin inside a long string. That has ended by the first line that ran.
    """
    shown = dict.fromkeys(sorted(lines), MASK)
    for _, run in itertools.groupby(enumerate(shown.copy()), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        head = numbers[: CONTEXT_LINES + 1] if numbers[0] > 1 else []
        unsure = [n for n in head if len(re.findall(_LONG_QUOTE, lines[n])) % 2]
        if unsure:
            has_ended = unsure[-1] < numbers[0] + CONTEXT_LINES
            numbers = [n for n in numbers if has_ended and n > unsure[-1]]
        source = Source([lines[n] for n in numbers])
        shown.update((n, source.masked(index, is_harmless)) for index, n in enumerate(numbers))
    return shown


class _Opened(NamedTuple):
    """What the scanner is inside: the file, a string, or a part of an f-string."""

    pattern: Pattern[str]  # finds the next token of code, or matches the text that follows
    closer: str = ""
    holds_text: bool = False


_FILE, _BRACKET, _FIELD = _Opened(_IN_FILE), _Opened(_IN_FIELD), _Opened(_IN_FIELD, "}")
_FORMAT_SPEC = _Opened(re.compile("[^{}]*"), "}", True)


@functools.lru_cache(maxsize=None)
def _string(quote: str, is_formatted: bool) -> _Opened:
    stops = quote[0] + "\n" * (len(quote) == 1) + "{" * is_formatted
    escapes = r"\\N\{[\w -]*\}|\\[^{]?|\{\{" if is_formatted else r"\\[\s\S]?"
    text = rf"(?:[^\\{stops}]+|{escapes}|(?!{quote}){quote[0]})*"
    return _Opened(re.compile(text), quote, True)


def _kinds_in(text: str) -> bytearray:
    """What each character belongs to."""
    kinds = bytearray(len(text))
    opened: list[_Opened] = []
    at = outermost = 0

    def mark(kind: int, start: int, end: int) -> None:
        kinds[start:end] = bytes([kind]) * (end - start)

    while at < len(text):
        inner = opened[-1] if opened else _FILE
        found = inner.pattern.search(text, at)
        if found is None:
            break
        start, at = found.span()
        if inner.holds_text:
            mark(_TEXT, start, at)
            if text.startswith(inner.closer, at):
                at += len(opened.pop().closer)
            elif text.startswith("{", at):
                opened.append(_FIELD)
                at += 1
            elif at < len(text):  # the line ends inside a string
                mark(_TEXT, text.rfind("\n", 0, outermost) + 1, at)
                opened.clear()
        elif found.lastgroup == "quote":
            outermost = outermost if opened else start
            prefix = _FORMAT_PREFIX.search(text, max(start - 2, 0), start)
            opened.append(_string(found[0], is_formatted=bool(prefix)))
        elif found.lastgroup:
            mark(_NUMBER if found.lastgroup == "number" else _COMMENT, start, at)
        elif found[0] == ":":
            opened[-1] = _FORMAT_SPEC if inner is _FIELD else inner
        elif found[0] in "([{":
            opened.append(_BRACKET)
        else:
            opened.pop()
    if opened:  # where the quote is a long one, any before it may be the one without a partner
        first = re.search(_LONG_QUOTE, text) if len(opened[0].closer) > 1 else None
        mark(_TEXT, first.end() if first else text.rfind("\n", 0, outermost) + 1, len(text))
    return kinds
