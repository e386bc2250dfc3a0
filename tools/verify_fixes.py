"""Verifies the fixes and the cache on the installed Paddle: tests them, and then records them.

    python tools/verify_fixes.py

It rewrites this release's entry in verified.json, and the tables in docs/fixes.md. Several
releases may be verified at once.
"""

from __future__ import annotations

import argparse
import importlib
import inspect
import itertools
import json
import os
import subprocess
import sys
import tempfile
import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)
from pathlib import Path

import fix_code
import fix_tables
from filelock import FileLock

from paddle_compile_hooks.accelerate import fixes, known_commits, verification
from paddle_compile_hooks.runtime.patches import Patches, locate, module_of
from paddle_compile_hooks.shared import capabilities

ROOT = Path(__file__).resolve().parent.parent
FIX_TESTS = [f"tests/fixes/{folder}" for folder in ("legacy", "pir", "tracing", "cpp")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["fixes", "cache"], help="keeps the other's record")
    only = parser.parse_args().only
    if ROOT / "hooks" not in verification.FILE.resolve().parents:
        sys.exit("this checkout is not the one that is installed: pip install -e '.[test]'")
    importlib.import_module("paddle")
    if only != "cache" and not verify_fixes():
        return 1
    is_known = capabilities.imported().commit in known_commits.COMMITS.values()
    return int(only != "fixes" and is_known and not verify_cache())


def verify_fixes() -> bool:
    meant = fixes.meant_for_this_paddle()
    # Taken first, so that nothing that is tried below can show in them.
    digests = {name: digests_of(name) for name in meant}
    code = {name: fix_code.digest(name) for name in meant}
    left_out = {name: obstacle(name) for name in meant}
    names = [name for name in meant if left_out[name] is None]
    exercised = run_tests(names) if names else set()
    if exercised is None:
        say("the tests failed, so nothing is recorded")
        return False
    left_out.update({name: "no test exercised it" for name in names if name not in exercised})
    names = [name for name in names if name in exercised]
    merged = {target: digest for name in names for target, digest in digests[name].items()}
    record(key_of_this_paddle(), fixes={name: code[name] for name in names}, digests=merged)
    say(f"recorded {', '.join(names) or 'no fix'}")
    for name, reason in left_out.items():
        if reason is not None:
            say(f"NOT recorded {name}: {reason}")
    return True


def verify_cache() -> bool:
    has_passed = passes(["tests/cache"], {})
    record(key_of_this_paddle(), cache=has_passed)
    say("recorded the cache" if has_passed else "NOT recorded the cache: its tests failed")
    return has_passed


def say(message: str) -> None:
    print(f"Paddle {capabilities.imported().version}: {message}")


def digests_of(name: str) -> dict[str, str | None]:
    targets = fixes.load(name).relies_on
    for module in filter(capabilities.imported().has, map(module_of, targets)):
        importlib.import_module(module)
    return {target: verification.digest(target) for target in targets}


def obstacle(name: str) -> str | None:
    """Says why a fix cannot be tried here, if it cannot."""
    fix, patches = fixes.load(name), Patches()
    present = [target for target, digest in digests_of(name).items() if digest]
    if fix.relies_on and not present:
        return "this Paddle has nothing that it relies on"
    for target in itertools.filterfalse(verification.is_machine_code, present):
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
    """Returns the fixes that the tests exercised, or None if a test failed."""
    with tempfile.TemporaryDirectory() as witnessed:
        trial = {"FIXES_ON_TRIAL": " ".join(names), "FIXES_EXERCISED": witnessed}
        return set(os.listdir(witnessed)) if passes(FIX_TESTS, trial) else None


def passes(folders: list[str], variables: dict[str, str]) -> bool:
    # The user's own options for pytest might leave tests out.
    environment = {**os.environ, **variables, "PYTEST_ADDOPTS": ""}
    options = ["-q", "--exitfirst", "--disable-warnings", "-p", "no:cacheprovider"]
    command = [sys.executable, "-m", "pytest", *options, *folders]
    return not subprocess.call(command, cwd=ROOT, env=environment)


def key_of_this_paddle() -> tuple[str, str]:
    """Returns an entry's name and commit. Wheels of one version share an entry."""
    paddle = capabilities.imported()
    if paddle.version == "0.0.0":
        return "{}.{}+{}".format(*paddle.release, paddle.commit[:8]), paddle.commit
    return paddle.version, paddle.commit


def record(key: tuple[str, str], **parts: object) -> None:
    """Replaces parts of an entry. What was recorded of another commit is dropped."""
    name, commit = key
    with FileLock(os.path.join(tempfile.gettempdir(), "paddle-compile-prof-verified.lock")):
        verification.releases.cache_clear()
        entry = verification.releases().get(name, {})
        if entry.get("commit") != commit:
            entry = {"commit": commit, "fixes": {}, "digests": {}}
        releases = {**verification.releases(), name: {**entry, **parts}}
        fix_tables.replace(verification.FILE, json.dumps(releases, indent=1, sort_keys=True) + "\n")
        verification.releases.cache_clear()
        fix_tables.rewrite()


if __name__ == "__main__":
    sys.exit(main())
