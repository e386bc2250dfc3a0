"""A pipe closes when the job lets go of it, and no earlier."""

import os
import sys

import pytest

from support import COMMAND, PATIENCE_SECONDS, wait_until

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
from sampling import CaptureWatcher
saved = os.dup(2)
redirect(os.devnull)
with profiler.phase("working"):
    watcher = CaptureWatcher()
    while not watcher.has_seen(seconds=1.5, probes=0):
        pass
os.abort()
"""
    done = jobs.python(jobs.script(source, prelude=False))

    assert "has ended without a report" in done.stderr


@pytest.mark.paddle("3.3")
def test_the_command_lets_go_too_and_prints_to_the_jobs_log(jobs):
    reading, writing = os.pipe()
    source = f"{START}import paddle; redirect('log'); os.close({writing}){WAIT}{OUTLIVED_THE_PIPE}"
    job = jobs.start_tool("-o", jobs.out, jobs.script(source, prelude=False), pass_fds=[writing])
    os.close(writing)

    with open(reading) as other_pipe:
        other_pipe.read()
    with pytest.raises(BrokenPipeError):
        os.write(job.stdin.fileno(), bytes(2**21))  # more than a pipe holds
        os.write(job.stdin.fileno(), b"more")
    assert_closes_while_the_job_runs(jobs, job)
    assert job.wait() == 0
    assert "report.html" in (jobs.folder / "log").read_text()


def test_the_command_keeps_a_pipe_that_a_child_of_the_job_holds(jobs):
    done = jobs.finish(jobs.start(COMMAND, "bash", "-c", "exec > >(cat) 2>&1; sleep 1.5"))

    assert "nothing was profiled" in done.stderr
