"""A C++ fix computes what the function that it replaces does."""

import os

import pytest

from fixes import trial
from fixes.cpp import random_programs
from fixes.cpp.checking import FIXES, assert_no_difference, checked
from fixes.cpp.random_programs import Draft
from paddle_compile_hooks.fixes.cpp import referees

pytestmark = pytest.mark.paddle("2.6", "3")

PROGRAMS = int(os.environ.get("RANDOM_PROGRAMS", "40"))


def test_random_programs_get_the_original_answers():
    with checked() as by_fix:
        for seed in range(PROGRAMS):
            random_programs.run(seed)
            assert not [name for name in by_fix if by_fix[name].differences], f"seed {seed}"
    assert_no_difference(by_fix, in_at_least=PROGRAMS)


def test_results_are_the_same_when_the_job_relies_on_the_fixes():
    def results():
        runs = (random_programs.run(seed, Draft.REPEATABLE) for seed in range(10))
        return [[array.tobytes() for array in run] for run in runs]

    bare = results()
    with trial.applied(FIXES):
        chosen = [referees.BY_FIX[name] for name in FIXES]
        for referee in chosen:
            referee.calls = referee.compared = 0
        assert results() == bare
    assert all(referee.compared < referee.calls / 2 for referee in chosen)
