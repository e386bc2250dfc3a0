"""PaddleX parses each model's `inference.yml` in pure Python. libyaml is ten times sooner."""

from __future__ import annotations

import contextlib
import re
import sys
from typing import Any, TextIO

from paddle_compile_hooks.accelerate import verification
from paddle_compile_hooks.accelerate.fixes.rewriting import rewrite
from paddle_compile_hooks.runtime.patches import Patches

AWAITS = "paddlex.inference.utils.io.readers"
VERIFIED_ON = "PaddleX 3.0.0 to 3.7.2"

_READER = f"{AWAITS}:YAMLReaderBackend.read_file"
_VERIFIED_DIGEST = "554a2c5e08fb"

# Where the two parsers have been seen to differ. PaddleX writes a single `!` or `?` in quotes.
_DISPUTED = re.compile(
    r"""\t
    | (?s:.)\ufeff      # a byte order mark past the start
    | !(?:[\s,]|$)      # a tag with no name
    | [|>][-+\d]*\#     # a comment right after a block's header
    | (?<!')\? | \?(?!')""",
    re.VERBOSE,
)


def obstacle() -> str | None:
    has_reader = hasattr(getattr(sys.modules[AWAITS], "YAMLReaderBackend", None), "read_file")
    if not has_reader or verification.digest(_READER) != _VERIFIED_DIGEST:
        return "PaddleX's YAML reader is not the code that was verified"
    return None if sys.modules["yaml"].__with_libyaml__ else "this PyYAML was built without libyaml"


def apply(patches: Patches) -> None:
    rewrite(patches, _READER, {"yaml.load(": "{load}("}, load=load)


def load(file: TextIO, Loader: Any) -> Any:
    """As `yaml.load`. What libyaml refuses, or may read otherwise, is left to the loader."""
    yaml = sys.modules["yaml"]
    if file.seekable():
        with contextlib.suppress(yaml.YAMLError, UnicodeError):
            text = file.read()
            if not _DISPUTED.search(text):
                return yaml.load(text, Loader=_with_libyaml(Loader))
        file.seek(0)
    return yaml.load(file, Loader=Loader)


def _with_libyaml(loader: Any) -> type:
    """Returns the loader with another parser. `CFullLoader` lacks the tags that a job has added."""
    yaml = sys.modules["yaml"]
    methods = {"__init__": yaml.CFullLoader.__init__}
    return type(loader.__name__, (yaml.cyaml.CParser, loader), methods)
