"""The C++ fixes under the settings that people use, each run in a new process."""

import json
from pathlib import Path

from fixes.cpp.checking import NEEDS_FIXES

pytestmark = NEEDS_FIXES
JOB = Path(__file__).with_name("predicting.py")


def test_predictors_and_instrumented_passes_give_what_they_give_bare(jobs):
    runs = [
        jobs.python(JOB, "bare"),
        jobs.python(JOB, "fixed"),
        jobs.profile("--fix", "--quiet", JOB, "bare"),
    ]

    assert [run.returncode for run in runs] == [0, 0, 0], [run.stderr[-2000:] for run in runs]
    bare, fixed, profiled = (json.loads(run.stdout.splitlines()[-1]) for run in runs)
    assert bare == fixed == profiled
    assert len(set(bare["default"])) == 2
    assert not any("stands down" in run.stderr for run in runs)
