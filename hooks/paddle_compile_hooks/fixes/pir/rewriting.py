"""Swaps single expressions in a function of Paddle's for cheaper ones of equal value.

The function is compiled again from Paddle's own file and stays the same object, with the same
file name and lines. No wrapper is added, so stored stacks, tracebacks and SOT see no difference.
"""

from __future__ import annotations

import inspect
from types import CodeType
from typing import Any, Mapping

from paddle_compile_hooks.patching import Patches, locate

_PLACEHOLDER = "<helpers of paddle-compile-prof>"


def rewrite(patches: Patches, target: str, edits: Mapping[str, str], **helpers: Any) -> None:
    """Replaces each text of `edits` in the target. `{name}` in a new text is that helper."""
    function = inspect.unwrap(getattr(*locate(target)))
    source = inspect.getsource(function.__code__)
    references = {name: f"{_PLACEHOLDER!r}.{name}" for name in helpers}
    for old, new in edits.items():
        if old not in source:
            raise LookupError(f"{target} does not hold {old!r}")
        source = source.replace(old, new.format(**references))
    code = _with_helpers(_compile(source, function), type("Helpers", (), helpers))
    patches.set(function, "__code__", code)


def _compile(source: str, function: Any) -> CodeType:
    """The code of a function or a method, at the place in its file where `function` stands."""
    original = function.__code__
    *owner, name = function.__qualname__.split(".")
    header = f"class {owner[0]}:" if owner else ""
    padded = header + "\n" * (original.co_firstlineno - 1) + source
    code: CodeType = compile(padded, original.co_filename, "exec")
    for wanted in (*owner, name):
        code = next(item for item in code.co_consts if getattr(item, "co_name", None) == wanted)
    return code


def _with_helpers(constant: Any, helpers: type) -> Any:
    """As a constant, the helpers need no name in Paddle, and outlast an undo in mid-call."""
    if isinstance(constant, CodeType):
        inner = tuple(_with_helpers(item, helpers) for item in constant.co_consts)
        return constant.replace(co_consts=inner)
    return helpers if constant == _PLACEHOLDER else constant
