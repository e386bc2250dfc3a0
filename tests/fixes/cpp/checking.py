"""Runs Paddle with the C++ fixes in their checking mode."""

import contextlib
import os
from unittest import mock

import pytest

from fixes import trial
from paddle_compile_hooks import fixes
from paddle_compile_hooks.fixes.cpp import referees

FIXES = list(filter(fixes.is_in_cpp, trial.on_trial()))

NEEDS_FIXES = [
    pytest.mark.paddle("2.6", "3"),
    pytest.mark.skipif(not FIXES, reason="no C++ fix is verified or on trial here"),
]


def zeroed_referees():
    chosen = {name: referees.BY_FIX[name] for name in FIXES}
    for referee in chosen.values():
        referee.calls = referee.compared = referee.differences = 0
    return chosen


@contextlib.contextmanager
def checked():
    """Gives each fix's referee, with its counts at zero."""
    with mock.patch.dict(os.environ, {referees.CHECKING_MODE: "1"}), trial.applied(FIXES):
        yield zeroed_referees()


def differing(by_fix):
    return [name for name, referee in by_fix.items() if referee.differences]
