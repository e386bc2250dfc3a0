"""Keeps passwords, tokens and keys out of what is stored or shown. See docs/report.md.

A value, such as an argument or a string, is shown only where it is known to be harmless. Free text
would be useless so: there a secret is known by its name, its place in a URL or a header, or its
shape. Masked text is not changed by masking it again. Each pattern takes time linear in the text.
"""

from __future__ import annotations

import enum
import functools
import os
import re
from typing import Iterable, Match

MASK = "***"


class Secrecy(enum.IntEnum):
    """Which values of a name are secrets."""

    NONE = 0
    IF_RANDOM = 1  # `key` is more often a dict's
    UNLESS_VOCABULARY = 2  # `token` may be a tokenizer's
    ALWAYS = 3


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_KINDS_OF_KEY = _any_of("""
    api access secret private app auth license licence encrypt encryption decrypt decryption sign
    signing account subscription master client consumer aes ssh admin wandb openai
""")
_KINDS_OF_TOKEN = _any_of("""
    api access secret private app auth oauth bearer refresh session security hf hub git github
    gitlab gitee aistudio studio eb bot
""")
_KINDS_OF_PASS = _any_of("db mysql pg redis smtp mail ftp ssh proxy user admin root login")
_SPECIAL_TOKENS = _any_of("""
    pad padding eos bos sos eot unk unknown cls sep mask start end stop begin next last prev first
    new added special image img video audio blank prefix suffix per max min num
""")
_ABOUT_A_SECRET = _any_of("""
    file path dir name names env var url type len length size prompt stdin field required
""")
_PASSWORD = r"(?:pass_?(?:word|wd|phrase)|secret|credential)s?"

# The first that matches counts. Names are in snake case here.
_NAMES = {
    rf"_{_ABOUT_A_SECRET}$|^(?:no|has|is)_[a-z]+$|(?:^|_){_SPECIAL_TOKENS}_token$": Secrecy.NONE,
    rf"{_PASSWORD}(?:_|$)|密码|密钥|秘钥|口令|令牌": Secrecy.ALWAYS,
    r"(?:^|_)(?:pwd|authorization|cookies?|ugi)$": Secrecy.ALWAYS,  # `ugi` logs in to HDFS
    rf"(?:^|_){_KINDS_OF_KEY}_?keys?(?:_|$)|(?:^|_){_KINDS_OF_PASS}_?pass$": Secrecy.ALWAYS,
    rf"(?:^|_){_KINDS_OF_TOKEN}_?tokens?$": Secrecy.ALWAYS,
    r"token$|(?:^|_)(?:ak|sk|aksk|auth)$": Secrecy.UNLESS_VOCABULARY,
    r"(?:^|_)(?:tokens?|keys?|ak|sk|auth|pass|sig|sign|signature)(?:_|$)": Secrecy.IF_RANDOM,
}
_WORD_BREAK = re.compile(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

# Switches, and what stands in for a value that comes from elsewhere.
_NO_VALUE = re.compile(
    r"(?i:true|false|none|null)|[01]|\W?|\*+|%s|%\(\w+\)s|\$?\{[\w.\[\]'\"()]*\}|\$[A-Z_]+"
)
_VOCABULARY = re.compile(r".{,5}|-?\d{,7}|<.*>|\[.*\]|[^ -~].*", re.DOTALL)
_LONG_RUN = re.compile(r"[A-Za-z\d]{16,}|[\da-f]{8}(?:-[\da-f]{4}){3}")
_MIXED = re.compile(r"\d[A-Za-z]+\d|\d{3}[A-Za-z]|[A-Za-z]\d{3}")

_NAME = re.compile(
    r"""
      (?<![\w.-]) (?![\d.e-]+,) (?:          # a constant has millions of numbers
          (?P<name>(?:(?i:api|access|secret)[ ](?=[Kk]ey))? [\w.-]+) (?:\\*["'])? \]? (?::[ ]?str)?
          (?: [ \t]* (?:[=!]=|=>?|:=|:(?!:)|：) [ \t]* | >(?=[^<>]*</(?P=name)>) )
        | (?P<flag>--?[A-Za-z][\w.-]*) (?:[ \t]+(?!-) | \\*["'],[ ]*(?=\\*["'][^-]))
      )
    """,
    re.VERBOSE,
)
_STRING = r"""[bru]?(?P<quote>\\{,3}["'])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n…]))*)"""
_QUOTED = re.compile(rf"{_STRING}(?P=quote)?")
_LIST = re.compile(r"""[\[(](?=[bru]?\\*["'])[^\])\n]*""")
_BARE = re.compile(
    r"""
      (?:(?i:bearer|basic|token)[ ]+)?      # a header's scheme
      (?P<bare> (?: (?! [&,;](?:\s|$|[\w.-]+[=:]) | \\{1,3}["'n] | </\w+> ) [^\s"'`…，。] )* )
    """,
    re.VERBOSE,
)
_CODE = re.compile(r"(?:self|args|cfg|config|os)\.\w|[A-Za-z_][a-z_.]*[(\[]|[{\[(]|lambda[ :]")

_USER_INFO = re.compile(
    r"""
      :// (?P<user>[^\s:/"']{,128}?) (?: :(?!\d+[/,]) (?P<password>[^\s"']{1,256}?) )?
      @ (?![^\s/"',]{,256}@)                # the last, since a password may hold one
    """,
    re.VERBOSE,
)
_SHAPES = re.compile(
    r"""
      (?<![A-Za-z\d_]) (?P<label>
          [Bb]earer[ ]+(?=[\w.~+/-]{8})(?=[a-z._-]*[A-Z\d])
        | (?:-u|--user|--proxy-user)[ =]["']?[\w.@-]{1,64}:(?!\d+\s|//)      # as for curl
      ) [^\s"'\\]+
    | (?<![A-Za-z\d_]) (?:
          hf_[A-Za-z\d]{30,} | gh[pousr]_[A-Za-z\d]{30,} | github_pat_\w{30,} | glpat-[\w-]{20,}
        | sk-(?:proj-|ant-)[\w-]{20,} | sk-[A-Za-z\d]{20,} | xox[abprs]-[\w-]{10,} | AIza[\w-]{35}
        | (?:AKIA|ASIA)[A-Z\d]{16} | (?:LTAI|AKID|ALTAK)[A-Za-z\d]{12,}      # access keys of clouds
        | bce-(?:v3|auth-v\d)/[\w/:;%-]{20,} | 2\d\.[\da-f]{32}\.[\d.-]{10,} # Baidu's
        | (?<!-)eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*                              # a JSON web token
      )
    | (?P<header>\bCookie:[ ]) [^\n"'\\]+
    | (?P<heading>-----BEGIN[ A-Z]{,20}PRIVATE[ ]KEY-----) [\w\s+/=\\]{16,}
    """,
    re.VERBOSE,
)

_SETTINGS = _any_of(r"""
    true false none null yes off auto [cgxn]pu(?::\d+)? bool (?:b?float|u?int|fp|bf)\d\d? nchw nhwc
    train eval infer predict utf-?8 __main__
""")
# Two characters hold no secret, and a long string of digits may be a password.
_HARMLESS = re.compile(rf"(?i){_SETTINGS}|.{{,2}}|\W{{3}}|\d{{1,4}}(?:,\d{{1,4}})*|[\w./-]+\.py")
_NUMBER = r"[-+]?(?:\d{1,9}(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,3})?"
_NUMBERS = re.compile(rf"[\[(]?{_NUMBER}(?:(?:, ?|x){_NUMBER})*[\])]?")
# What stands before a value in the same word: `--key=`, `KEY=` or `-p`. Base64 may end in "=".
_ARGUMENT_NAME = re.compile(r"--[A-Za-z][\w.-]*(?:=|\Z)|[A-Za-z_][\w.]*=(?=[^=])|-[A-Za-z]=?")
_STRING_IN_A_GUARD = re.compile(
    r"""
      (?<=[\w\])]) \['\w+'\]                          # a name, as in `frame.f_locals['mode']`
    | (?:guard_str\(|\.dtype) \)[ ]==[ ] '[^']*'      # how Paddle 2.6 describes a tensor
    | (["']) ((?:\\.|(?!\1).)*) (\1?)
    """,
    re.VERBOSE | re.DOTALL,
)

# Most text has none of these, and they are much quicker to look for than the patterns.
_NAME_CLUES = (
    *("pass", "pwd", "secret", "credential", "token", "key", "auth", "cookie", "ugi", "sig", "ak"),
    *("sk", "密", "钥", "令"),
)
_SHAPE_CLUES = (
    *("bearer", "-u", "hf_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat", "sk-"),
    *("xox", "aiza", "aki", "asia", "lta", "bce-", ".2592000.", "eyj", "-begin", "cookie:"),
)


@functools.lru_cache(maxsize=4096)
def secrecy_of(name: str) -> Secrecy:
    """Returns how secret the values of a variable, an option or a key of this name are."""
    if not _has_any(name, _NAME_CLUES):
        return Secrecy.NONE
    words = _WORD_BREAK.sub("_", name).strip("_").lower()
    return next((each for found, each in _NAMES.items() if re.search(found, words)), Secrecy.NONE)


def is_secret(value: str, secrecy: Secrecy) -> bool:
    """Tells whether the value of a name of this secrecy is to be masked."""
    if not secrecy or _NO_VALUE.fullmatch(value):
        return False
    if secrecy is Secrecy.IF_RANDOM:
        return any(_MIXED.search(run) for run in _LONG_RUN.findall(value))
    return secrecy is Secrecy.ALWAYS or not _VOCABULARY.fullmatch(value)


def is_harmless(value: str, cwd: str = "") -> bool:
    """Tells whether a string is known to be no secret: a common setting, or an existing path."""
    if _HARMLESS.fullmatch(value):
        return True
    try:
        return os.path.exists(os.path.join(cwd, value))
    except ValueError:  # no path has these characters
        return False


def masked(text: str) -> str:
    """Returns free text, such as a message or an op's attributes, without its secrets."""
    if "://" in text:
        text = _USER_INFO.sub(_masked_user_info, text)
    if _has_any(text, _SHAPE_CLUES):
        text = _SHAPES.sub(lambda found: "".join(found.groups("")) + MASK, text)
    if not _has_any(text, _NAME_CLUES):
        return text
    pieces: list[str] = []
    done, judged = 0, dict.fromkeys(Secrecy, 0)  # so that `key=key=key=…` is read only once
    for found in _NAME.finditer(text):
        secrecy = secrecy_of(found["name"] or found["flag"])
        if secrecy and found.end() > max(done, judged[secrecy]):
            judged[secrecy], value = _value_after(found, secrecy)
            if value is not None:
                pieces += text[done : found.end()], value
                done = judged[secrecy]
    return "".join([*pieces, text[done:]])


def masked_arguments(arguments: Iterable[object], cwd: str = "") -> list[str]:
    """Returns a command's words, with each value masked that is not known to be harmless."""
    shown, option = [], ""
    for word in map(str, arguments):
        may_be_secret = option == "-p" or secrecy_of(option) is Secrecy.ALWAYS
        named = None if may_be_secret and word[:2] != "--" else _ARGUMENT_NAME.match(word)
        name = named[0] if named else ""
        value, owner = word[len(name) :], name.rstrip("=") or option
        secrecy = secrecy_of(owner)
        if owner == "-p" and len(value) > len("65535"):  # or else a port
            secrecy = Secrecy.ALWAYS
        is_known = _NUMBERS.fullmatch(value) or is_harmless(value, cwd)
        shown.append(name + (value if is_known and not is_secret(value, secrecy) else MASK))
        option = "" if "=" in word or os.sep in word else word
    return shown


class Guards:
    """Masks the guards of traces. A number tells apart those that differ only in a string."""

    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = {}

    def masked(self, guard: str) -> str:
        def replace(found: Match[str]) -> str:
            is_kept = not found[1] or is_harmless(found[2])
            return found[0] if is_kept else found[1] + MASK + found[3]

        shown = _STRING_IN_A_GUARD.sub(replace, masked(guard))
        if shown == guard:
            return shown
        numbers = self._numbers.setdefault(shown, {})
        return f"{shown} (value {numbers.setdefault(guard, len(numbers) + 1)})"


def _has_any(text: str, clues: Iterable[str]) -> bool:
    return any(map(text.lower().__contains__, clues))


def _value_after(name: Match[str], secrecy: Secrecy) -> tuple[int, str | None]:
    """Returns where the value after a name ends, and what replaces it, or None if it stays."""
    text, start = name.string, name.end()
    strings = _QUOTED.match(text, start) or _LIST.match(text, start)
    if strings:
        return strings.end(), _masked_strings(strings[0], secrecy)
    is_option = name[0].startswith("-")
    found = _BARE.match(text, start) if is_option or not _CODE.match(text, start) else None
    if found is None:
        return start, None
    value = found["bare"] if _NO_VALUE.fullmatch(found["bare"]) else found["bare"].rstrip(")]}.,")
    if not is_secret(value, secrecy) or (not is_option and value == name["name"]):
        return found.end(), None
    return found.start("bare") + len(value), text[start : found.start("bare")] + MASK


def _masked_strings(text: str, secrecy: Secrecy) -> str:
    def replace(string: Match[str]) -> str:
        start, end = string.span("quoted")
        value = MASK if is_secret(string["quoted"], secrecy) else masked(string["quoted"])
        return text[string.start() : start] + value + text[end : string.end()]

    return _QUOTED.sub(replace, text)


def _masked_user_info(found: Match[str]) -> str:
    user, password = found.groups()
    user = MASK if is_secret(user, Secrecy.IF_RANDOM) else user  # a token, as git takes it
    if password is None:
        return f"://{user}@"
    return f"://{user}:{MASK if is_secret(password, Secrecy.ALWAYS) else password}@"
