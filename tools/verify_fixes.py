"""Verifies the fixes and the cache on the installed Paddle: tests them, and then records them.

    python tools/verify_fixes.py

It rewrites this release's entry in verified.json, and the tables in docs/fixes.md. Several
releases may be verified at once.
"""

from __future__ import annotations

import argparse
import fcntl
import importlib
import inspect
import json
import os
import subprocess
import sys
import tempfile
import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)
from pathlib import Path

import fix_tables

from paddle_compile_hooks.accelerate import fixes, known_commits, verification
from paddle_compile_hooks.runtime.patches import Patches, locate, module_of
from paddle_compile_hooks.shared import capabilities

ROOT = Path(__file__).resolve().parent.parent


def main() -> int:
    argparse.ArgumentParser(description=__doc__.splitlines()[0]).parse_args()
    if ROOT / "hooks" not in verification.FILE.resolve().parents:
        sys.exit("this checkout is not the one that is installed: pip install -e '.[test]'")
    importlib.import_module("paddle")
    paddle = capabilities.imported()
    meant = fixes.meant_for_this_paddle()
    # Taken first, so that nothing that is tried below can show in them.
    digests = {name: digests_of(name) for name in meant}
    left_out = {name: obstacle(name) for name in meant}
    names = [name for name in meant if left_out[name] is None]
    exercised = run_tests(names) if names else set()
    if exercised is None:
        print(f"Paddle {paddle.version}: the tests failed, so nothing is recorded")
        return 1
    left_out.update({name: "no test exercised it" for name in names if name not in exercised})
    names = [name for name in names if name in exercised]
    merged = {target: digest for name in names for target, digest in digests[name].items()}
    entry: dict[str, object] = {"commit": paddle.commit, "fixes": names, "digests": merged}
    record(key_of(paddle), entry)
    print(f"Paddle {paddle.version}: recorded {', '.join(names) or 'no fix'}")
    for name, reason in left_out.items():
        if reason is not None:
            print(f"Paddle {paddle.version}: NOT recorded {name}: {reason}")
    if paddle.commit in known_commits.COMMITS.values():
        if not passes(["tests/cache"], {}):
            print(f"Paddle {paddle.version}: NOT recorded the cache: its tests failed")
            return 1
        record(key_of(paddle), {**entry, "cache": True})
        print(f"Paddle {paddle.version}: recorded the cache")
    return 0


def digests_of(name: str) -> dict[str, str | None]:
    targets = fixes.module(name).RELIES_ON
    for module in filter(capabilities.imported().has, map(module_of, targets)):
        importlib.import_module(module)
    return {target: verification.digest(target) for target in targets}


def obstacle(name: str) -> str | None:
    """Why a fix cannot be tried here."""
    fix, patches = fixes.module(name), Patches()
    present = [target for target, digest in digests_of(name).items() if digest]
    if fix.RELIES_ON and not present:
        return "this Paddle has nothing of its RELIES_ON"
    for target in present:
        layers = verification.layers(inspect.getattr_static(*locate(target)))
        if not any("def " in layer for layer in layers):
            return f"{target} has no Python source, so its digest would verify nothing"
    try:
        fix.apply(patches)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    finally:
        patches.undo()
    return None


def run_tests(names: list[str]) -> set[str] | None:
    """The fixes that the tests exercised, or None if a test failed.

    Each package of fixes has its tests in the folder of its name.
    """
    packages = {fixes.module(name).__package__.rpartition(".")[2] for name in names}
    folders = [f"tests/fixes/{package}" for package in sorted(packages)]
    with tempfile.TemporaryDirectory() as witnessed:
        trial = {"FIXES_ON_TRIAL": " ".join(names), "FIXES_EXERCISED": witnessed}
        return set(os.listdir(witnessed)) if passes(folders, trial) else None


def passes(folders: list[str], variables: dict[str, str]) -> bool:
    # The user's own options for pytest might leave tests out.
    environment = {**os.environ, **variables, "PYTEST_ADDOPTS": ""}
    options = ["-q", "--exitfirst", "--disable-warnings", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", *options, *folders]
    return not subprocess.call(command, cwd=ROOT, env=environment)


def key_of(paddle: capabilities.Paddle) -> str:
    """Wheels of one version share an entry. A build from source is filed under its commit."""
    if paddle.version == "0.0.0":
        return "{}.{}+{}".format(*paddle.release, paddle.commit[:8])
    return paddle.version


def record(key: str, entry: dict[str, object]) -> None:
    """Locks this file, since those that are written are replaced."""
    with open(__file__, "rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        verification.releases.cache_clear()
        releases = {**verification.releases(), key: entry}
        fix_tables.replace(verification.FILE, json.dumps(releases, indent=1, sort_keys=True) + "\n")
        verification.releases.cache_clear()
        fix_tables.rewrite()


if __name__ == "__main__":
    sys.exit(main())
