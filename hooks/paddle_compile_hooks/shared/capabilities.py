"""Which Paddle this is, and what it can do. Nothing else reads a version."""

from __future__ import annotations

import functools
import os
import re
import sys
from typing import Any, NamedTuple, Tuple

Release = Tuple[int, int]

EVER, NEVER = (0, 0), (99, 0)

# The releases from which on...
GATHER_WRAPS = (3, 0)  # `gather` counts a negative id from the end
SENDS_OVER_BRPC = (2, 0)
STORES_OUTERMOST_FIRST = (2, 0)  # of the frames of an op's stack
AMP_NEEDS_A_GPU = (2, 0)
SPLITS_UNEVENLY = (1, 8)  # each device's part is rounded up, and inference may leave some idle

# Of one message to a parameter server.
GRPC_LIMIT_BYTES = 2**31 - 1
BRPC_DEFAULT_LIMIT_BYTES = 64 * 2**20

# A build from source calls itself 0.0.0. It is dated by the newest of these that it holds.
_LANDMARKS = {
    "cuda": (3, 3),
    "_ops": (3, 2),
    "jit.marker": (3, 1),
    "_typing": (3, 0),
    "base": (2, 6),
    "jit.api": (2, 5),
    "geometric": (2, 4),
    "static.io": (2, 2),
}


class Paddle(NamedTuple):
    root: str  # the package's folder
    version: str
    commit: str

    @property
    def release(self) -> Release:
        major, minor = map(int, self.version.split(".")[:2])
        landmarks = (since for name, since in _LANDMARKS.items() if self.has(f"paddle.{name}"))
        return (major, minor) if major else next(landmarks, (1, 8))

    def is_among(self, since: Release, before: Release = NEVER) -> bool:
        return since <= self.release < before

    def has(self, module: str) -> bool:
        """Tells whether it has this module, without importing it."""
        stem = os.path.join(self.root, *module.split(".")[1:])
        return module in sys.modules or os.path.exists(stem + ".py") or os.path.isdir(stem)

    def module_name(self, name: str) -> str:
        """Returns this release's name for a module: older ones call `base` `fluid`."""
        return name if self.has("paddle.base") else name.replace("paddle.base", "paddle.fluid", 1)

    @property
    def static(self) -> Any:
        """The module that has `default_main_program`."""
        return sys.modules.get("paddle.static") or sys.modules["paddle.fluid"]

    @property
    def has_pir(self) -> bool:
        return self.is_among((3, 0))


def imported() -> Paddle:
    paddle = sys.modules["paddle"]
    return Paddle(paddle.__path__[0], paddle.__version__, installed_at(paddle.__path__[0]).commit)


@functools.lru_cache(maxsize=None)
def installed_at(root: str) -> Paddle:
    """Reads the package's files, so it serves for another process's Paddle too."""
    folder = os.path.join(root, "version")
    path = os.path.join(folder, "__init__.py") if os.path.isdir(folder) else folder + ".py"
    with open(path, encoding="utf-8") as file:
        stated = dict(re.findall(r"^(\w+)\s*=\s*'(.*)'", file.read(), re.MULTILINE))
    return Paddle(root, stated["full_version"], stated["commit"])


def is_since(release: Release) -> bool:
    return imported().is_among(release)


def module(name: str) -> Any:
    """Returns a module of Paddle's that is imported."""
    return sys.modules[imported().module_name(name)]


def core() -> Any:
    """Returns the module through which Python calls Paddle's C++."""
    return module("paddle.base.core")
