"""A pipe closes when the job lets go of it, and no earlier."""

import os
import sys

from support import PATIENCE_SECONDS, wait_until

WAIT = """
while not os.path.exists("enough") and time.monotonic() < deadline:
    time.sleep(0.05)
"""
START = f"""
import os, sys, time
deadline = time.monotonic() + {PATIENCE_SECONDS}
def redirect(name):
    log = os.open(name, os.O_RDWR | os.O_CREAT)
    for stream in 0, 1, 2:
        os.dup2(log, stream)
"""
ENABLE = "import profiler; profiler.enable('out')\n"
OUTLIVED_THE_PIPE = "open('outlived' if os.path.exists('enough') else 'timed out', 'w')"


def assert_closes_while_the_job_runs(jobs, job):
    job.stdout.read(), job.stderr.read()
    (jobs.folder / "enough").touch()
    wait_until(lambda: {"outlived", "timed out"} & set(os.listdir(jobs.folder)))
    assert (jobs.folder / "outlived").exists()


def test_the_sidecar_lets_go_when_the_job_does(jobs):
    source = f"{START}{ENABLE}redirect(os.devnull){WAIT}{OUTLIVED_THE_PIPE}"
    job = jobs.start(sys.executable, jobs.script(source, prelude=False))

    assert_closes_while_the_job_runs(jobs, job)
    assert (job.wait(), jobs.report()["complete"]) == (0, True)


def test_a_job_that_has_put_its_streams_aside_still_gets_its_crash_report(jobs):
    source = f"""{START}{ENABLE}
from sampling import Witness
saved = os.dup(2)
redirect(os.devnull)
with profiler.phase("working"):
    witness = Witness()
    while not witness.has_seen(seconds=1.5, probes=0):
        pass
os.abort()
"""
    done = jobs.python(jobs.script(source, prelude=False))

    assert "has ended without a report" in done.stderr
