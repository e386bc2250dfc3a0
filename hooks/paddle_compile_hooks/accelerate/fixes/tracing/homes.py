"""Names the parts of `to_static`, whose package moved in Paddle 2.5."""

from __future__ import annotations

from paddle_compile_hooks.runtime.patches import module_of
from paddle_compile_hooks.shared import capabilities

_PACKAGES = ("paddle.base.dygraph.dygraph_to_static", "paddle.jit.dy2static")


def in_each_home(*parts: str) -> tuple[str, ...]:
    """The targets that parts such as `utils:ast_to_func` have in any release."""
    return tuple(f"{package}.{part}" for package in _PACKAGES for part in parts)


def at_home(part: str) -> str:
    """The target that a part has in this release."""
    old, new = in_each_home(part)
    return old if capabilities.imported().has(module_of(old)) else new
