"""Applies the C++ fixes, and counts their comparisons with Paddle's own code."""

import contextlib
from unittest import mock

import pytest

from fixes import trial
from paddle_compile_hooks.accelerate import comparisons, fixes, verification
from paddle_compile_hooks.accelerate.fixes.cpp import WIRINGS
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.import_callbacks import ImportWatcher
from paddle_compile_hooks.shared import capabilities

FIXES = [name for name in trial.on_trial() if name in WIRINGS]
OF_FOLDING = [name for name in FIXES if name.endswith("-folding")]  # at work only in a predictor
OF_EXECUTORS = [name for name in FIXES if name not in OF_FOLDING]

NEEDS_FIXES = [
    pytest.mark.paddle("2.6", "3"),
    pytest.mark.skipif(not FIXES, reason="no C++ fix is verified or on trial here"),
]


@contextlib.contextmanager
def as_if_verified():
    """Gives the record of this release, which tools/verify_fixes.py has yet to write in a trial."""
    digests = {each: verification.digest(each) for n in FIXES for each in fixes.load(n).relies_on}
    release = {"commit": capabilities.imported().commit, "fixes": FIXES, "digests": digests}
    with mock.patch.object(verification, "releases", lambda: {"this": release}):
        yield release


@contextlib.contextmanager
def applied(verify):
    """Gives each fix's counts of comparisons."""
    with contextlib.closing(Hooks(ImportWatcher(), print)) as hooks, trial.applied(FIXES):
        if verify:
            comparisons.verify(hooks)
        yield {name: comparisons.BY_FIX[name] for name in FIXES}


def differing(by_fix):
    return [name for name, counts in by_fix.items() if counts.differences]
