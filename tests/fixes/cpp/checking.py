"""Runs Paddle with the C++ fixes in their checking mode."""

import contextlib
import os
from unittest import mock

from fixes import trial
from paddle_compile_hooks.fixes.cpp import referees
from support import is_release

PIR_FIXES = ["instruction-ids", "inplace-externals", "dependency-pairs", "rename-rescan"]
FIXES = PIR_FIXES if is_release("3") else ["dependency-pairs", "name-rescan"]


@contextlib.contextmanager
def checked(names=FIXES):
    """Gives each fix's referee, with its counts at zero."""
    with mock.patch.dict(os.environ, {referees.CHECKING_MODE: "1"}), trial.applied(names):
        chosen = {name: referees.BY_FIX[name] for name in names}
        for referee in chosen.values():
            referee.calls = referee.compared = referee.differences = 0
        yield chosen


def assert_no_difference(by_fix, in_at_least):
    for name, referee in by_fix.items():
        assert referee.differences == 0, name
        assert referee.compared >= in_at_least, name
