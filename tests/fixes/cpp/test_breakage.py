"""A fix that is wrong is found out. Each is broken in a copy of the sources."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from fixes.cpp.checking import FIXES, NEEDS_FIXES
from paddle_compile_hooks.cpp import library
from support import ROOT

pytestmark = NEEDS_FIXES

MISTAKES = {
    "instruction-ids": ("(table, pair.first)", "(table, pair.second)"),
    "inplace-externals": ("externals_by_block[block] = ", "externals_by_block[block], "),
    "dependency-pairs": ("merge_row(precedes[from], precedes[to]);", ""),
    "rename-rescan": ("table->names_by_id[old_id->second] = name;", ""),
    "name-rescan": ("names_.emplace(id, &name)", "names_.emplace(id + 1, &name)"),
}
# The others' probes have no program to try the fix on, and see only the layout.
PROBED_BY_ANSWER = {"dependency-pairs", "rename-rescan", "name-rescan"}

JOB = """
import json, pathlib, sys
from paddle_compile_hooks.cpp import library
library.FILE = pathlib.Path(sys.argv[1])

from fixes import trial
from fixes.cpp import checking, random_programs
from paddle_compile_hooks import fixes
from paddle_compile_hooks.fixes.cpp import wiring

def results():
    runs = (random_programs.run(seed, in_order=True) for seed in (8, 9))
    return [[array.tobytes() for array in run] for run in runs]

refused = {}
for name in checking.FIXES:
    try:
        with trial.applied([name]):
            pass
    except fixes.StandDown as reason:
        refused[name] = str(reason)

wiring._passes_probe = lambda *_: True
bare = results()
with checking.checked() as by_fix:
    is_unharmed = results() == bare
    for seed in range(5):
        random_programs.run(seed)
print(json.dumps([refused, checking.differing(by_fix), is_unharmed]))
"""


@pytest.fixture(scope="module")
def broken_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("broken")
    for header in library.FILE.parent.glob("*.h"):
        shutil.copy(header, folder)
    whole = ""
    for name in FIXES:
        source = (library.FILE.parent / f"{name.replace('-', '_')}.cpp").read_text()
        right, wrong = MISTAKES[name]
        assert source.count(right) == 1, name
        whole += source.replace(right, wrong)
    (folder / "broken.cpp").write_text(whole)
    build = ["c++", "-std=c++17", "-shared", "-fPIC", "broken.cpp", "-o", "broken.so"]
    subprocess.run(build, cwd=folder, check=True)
    done = subprocess.run(
        [sys.executable, "-c", JOB, str(folder / "broken.so")],
        env={**os.environ, "PYTHONPATH": str(ROOT / "tests"), "FIXES_ON_TRIAL": " ".join(FIXES)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return (*json.loads(done.stdout.splitlines()[-1]), done.stderr)


@pytest.mark.parametrize("name", FIXES)
def test_the_checking_mode_finds_the_mistake(broken_job, name):
    _, differing, _, said = broken_job
    assert name in differing
    assert said.count(f"{name} stands down: it differed from Paddle") == 1


def test_the_job_gets_the_original_answers_meanwhile(broken_job):
    _, _, is_unharmed, _ = broken_job
    assert is_unharmed


def test_a_probe_that_gets_a_wrong_answer_stops_its_fix(broken_job):
    refused, *_ = broken_job
    assert set(refused) == PROBED_BY_ANSWER.intersection(FIXES)
    assert all("did not answer a trial call" in reason for reason in refused.values())
