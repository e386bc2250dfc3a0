"""Masks the secrets in Python source. Only literals and comments change, and no line moves.

`tokenize` will not do: a capture holds pieces of a file, which begin and end anywhere.
"""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass
from typing import Callable, Mapping, Match

from paddle_compile_hooks.shared import masking
from paddle_compile_hooks.shared.masking import MASK, Secrecy, secrecy_of

_TOKEN = re.compile(
    r"""
      (?P<comment> \#.* | ^[ \t]*[!%][A-Za-z%].* )      # or a notebook's command
    | (?P<opening> [bBfFrRuU]{,2} (?P<quote> (?P<long>\"{3}|'{3}) | ["']) )
      (?P<string> (?: (?!(?P=quote)) (?:\\[\s\S] | (?(long)[\s\S]|.)) )* )
      (?P<closing> (?P=quote)? ) (?P<is_key> (?=[ ]*:) )?
    | (?P<number> \d{4,}\b )
    | (?P<name> \w+ )
    | (?P<comparison> [=!]= )
    | \\\n | [<>]= | :?= | [:,;\n()\[\]{}]
    """,
    re.VERBOSE | re.MULTILINE,
)
_KEYWORDS = frozenset({"and", "else", "if", "in", "not", "or", "return"})
_OPTION_OR_KEY = re.compile(r"[\w.-]+")
# These take a name, and then its value or its default.
_TAKES_A_NAME = re.compile(r"(?:get|set|put|pop)(?:env|default|attr)?|add_header|DEFINE_\w+")
_CONVERTS = re.compile(r"str|bytes|SecretStr|b64decode|fromhex|quote(?:_plus)?")
_TAKES_SECRETS = re.compile(
    r"\w*(?:Credentials?|Auth)|login|(?i:set\w*(?:password|secret|(?:api|access)_?(?:key|token)))"
)
# Of a key in PEM, where the capture lacks the line that begins it.
_LINE_OF_A_KEY = re.compile(r"^(?=.*\d)(?=.*[a-z])[ \t]*[A-Za-z\d+/]{60,}=*$", re.MULTILINE)


def masked_source(lines: Mapping[int, str]) -> dict[int, str]:
    """Some lines of a file, by their numbers and with no line ends, without their secrets."""
    shown: dict[int, str] = {}
    for _, run in itertools.groupby(enumerate(sorted(lines)), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        text = _LINE_OF_A_KEY.sub(MASK, "\n".join(lines[n].replace("\n", " ") for n in numbers))
        if masking.may_hold_secret(text) or "login(" in text:
            # Shapes are looked for outside literals too, since a piece may begin inside one.
            text = _masked_lines(_TOKEN.sub(_Scanner().replace, text), masking.masked_by_shape)
        shown.update(zip(numbers, text.split("\n")))
    return shown


@dataclass
class _Level:
    """What is known inside one pair of brackets, or outside all."""

    function: str = ""  # whose arguments these are
    items: Secrecy = Secrecy.NONE  # of any item
    value: Secrecy = Secrecy.NONE  # of the item being read
    default: Secrecy = Secrecy.NONE  # of a default that the call is given
    targets: Secrecy = Secrecy.NONE  # of the names before a comma, as in `key, user = ...`
    is_annotated: bool = False


class _Scanner:
    """Follows, token by token, whose value a literal would be."""

    def __init__(self) -> None:
        self._levels = [_Level()]
        self._subject = ""  # the last name, or the string that may be one
        self._previous = ""
        self._compared: Secrecy | None = None

    def replace(self, token: Match[str]) -> str:
        """What is shown in the place of the next token."""
        text, level = token[0], self._levels[-1]
        secrecy = level.value if self._compared is None else self._compared
        self._compared = None
        if token["comment"]:
            return masking.masked(text)
        if token["opening"]:
            text = token["opening"] + self._string(token, secrecy) + token["closing"]
        elif token["number"]:
            text = MASK if secrecy is Secrecy.ALWAYS and self._previous in ("=", ":") else text
        elif token["name"]:
            self._subject = text
        elif token["comparison"]:
            named = secrecy_of(self._subject)  # a lexer compares `token` with any word
            self._compared = named if named is Secrecy.ALWAYS else min(named, Secrecy.IF_RANDOM)
        else:
            self._punctuation(text, level)
        self._previous = token[0]
        return text

    def _string(self, token: Match[str], secrecy: Secrecy) -> str:
        text, level = token["string"], self._levels[-1]
        self._subject = text if _OPTION_OR_KEY.fullmatch(text) else ""
        if self._previous == "(" or text.startswith("-"):
            level.default = max(level.default, secrecy_of(self._subject))
        is_key = token["is_key"] is not None and self._previous in ("{", ",", "\n")
        is_option = self._subject.startswith("-") and level.function
        if not (is_key or is_option) and masking.is_secret(text, secrecy):
            return _masked_lines(text, lambda line: MASK if line.strip() else line)
        return _masked_lines(text, masking.masked)

    def _punctuation(self, text: str, level: _Level) -> None:
        is_outermost = len(self._levels) == 1
        if text in ("(", "[", "{"):
            self._levels.append(self._opened(text, level))
        elif text in (")", "]", "}") and not is_outermost:
            self._levels.pop()
        elif text in (":", "=", ":="):
            named = secrecy_of(self._subject)
            if self._subject == "default" and not is_outermost:
                named = max(level.default, self._levels[-2].value)
            items = min(level.items, Secrecy.IF_RANDOM) if level.function else level.items
            kept = level.value if level.is_annotated else items
            level.value, level.is_annotated = max(named, kept, level.targets), text == ":"
            level.targets = Secrecy.NONE
        elif text == "," and is_outermost:
            if not level.value:
                level.targets = max(level.targets, secrecy_of(self._subject))
            level.is_annotated = False
        elif text == ",":
            follows_option = self._subject.startswith("-") and not level.function
            level.value = max(level.items, secrecy_of(self._subject if follows_option else ""))
            if _TAKES_A_NAME.fullmatch(level.function):
                level.value = max(level.value, level.default, self._levels[-2].value)
            level.is_annotated, self._subject = False, ""
        elif text in ("\n", ";") and is_outermost:
            self._levels, self._subject = [_Level()], ""

    def _opened(self, bracket: str, around: _Level) -> _Level:
        previous = self._previous
        is_applied = previous in (")", "]") or (
            previous.isidentifier() and previous not in _KEYWORDS
        )
        if not is_applied:
            return _Level(items=around.value, value=around.value)
        # In `key = read("file")` the string is not the key, unless it looks like one.
        secrecy = min(around.value, Secrecy.IF_RANDOM)
        if _CONVERTS.fullmatch(previous):
            secrecy = around.value
        elif bracket == "(" and _TAKES_SECRETS.fullmatch(previous):
            secrecy = max(secrecy_of(previous), Secrecy.UNLESS_VOCABULARY)
        return _Level(previous, secrecy, secrecy)


def _masked_lines(text: str, mask: Callable[[str], str]) -> str:
    return "\n".join(map(mask, text.split("\n")))
