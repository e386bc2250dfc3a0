"""Verifies the fixes on the installed Paddle: runs their tests, and only then records them."""

from __future__ import annotations

import importlib
import json
import os
import subprocess
import sys
import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)
from pathlib import Path

from paddle_compile_hooks import capabilities, fixes
from paddle_compile_hooks.fixes import verification
from paddle_compile_hooks.patching import module_of

ROOT = Path(__file__).resolve().parent.parent


def main() -> int:
    importlib.import_module("paddle")
    paddle = capabilities.imported()
    names = list(filter(fixes.is_meant_for_this_paddle, fixes.NAMES))
    targets = sorted({target for name in names for target in fixes.module(name).RELIES_ON})
    for module in filter(paddle.has, map(module_of, targets)):
        importlib.import_module(module)
    tests = [sys.executable, "-m", "pytest", "-q", "tests/fixes/legacy", "tests/fixes/pir"]
    status = subprocess.call(tests, cwd=ROOT, env={**os.environ, "FIXES_ON_TRIAL": " ".join(names)})
    if status == 0:
        digests = {target: verification.digest(target) for target in targets}
        entry = {"commit": paddle.commit, "fixes": names, "digests": digests}
        releases = {**verification.releases(), paddle.version: entry}
        verification.FILE.write_text(json.dumps(releases, indent=1, sort_keys=True) + "\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
