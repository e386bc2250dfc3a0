"""Only `profiler/system/` knows the operating system, and what reads a capture needs no Unix."""

import re
import shutil

import pytest

from support import ROOT

# psutil comes first, since it has to know the real system.
WITHOUT_UNIX = """
import os, signal, subprocess, sys, psutil
for name in "fcntl", "termios", "resource":
    sys.modules[name] = None
for name in "fork register_at_fork getloadavg killpg pread sysconf uname waitid".split():
    delattr(os, name)
for name in [*vars(signal)]:
    if name.startswith(("SIG", "pthread_")) and name not in ("SIGINT", "SIGTERM", "SIG_DFL"):
        delattr(signal, name)
sys.platform = "plan9"
from profiler import cli
sys.exit(cli.main(sys.argv[1:]))
"""

OF_ONE_SYSTEM = re.compile(
    r"""["']/(proc|dev/fd)|import (fcntl|termios|resource)|sys\.platform|platform\.system"""
    r"|signal\.(pthread|SIG(?!INT|TERM))"
    r"|os\.(fork|exec|kill|pread|wait|getloadavg|set_blocking)\w*\("
)


def test_the_rest_names_nothing_of_one_system():
    files = (ROOT / "profiler").rglob("*.py")
    naming = {path for path in files if OF_ONE_SYSTEM.search(path.read_text(encoding="utf-8"))}

    assert naming
    assert naming - set((ROOT / "profiler/system").rglob("*.py")) == set()


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["--help"], 0, "other commands"),
        (["report", "out"], 0, "report.html"),
        (["diff", "out", "out"], 0, "diff.html"),
        (["explain", ROOT / "tests/logs/samples/3.3-reshape.log"], 0, "reshape"),
        (["true"], 2, "profiling needs Linux"),
        (["attach", 99999999], 2, "profiling needs Linux"),
    ],
)
def test_the_commands_with_no_unix(jobs, arguments, status, said):
    shutil.copytree(ROOT / "tests/capture/fixtures/format-1/capture", jobs.out / "capture")

    done = jobs.python("-c", WITHOUT_UNIX, *arguments)

    assert done.returncode == status and "warning" not in done.stderr, done.stderr
    assert said in done.stdout + done.stderr


def test_a_job_that_profiles_itself_runs_without_psutil(jobs):
    source = jobs.SAMPLED + "import sys; print('psutil' in sys.modules)"

    assert jobs.python("-c", source).stdout == "False\n"
