"""A sidecar that is late, busy or hung costs the job little, and makes no report wrong."""

import os
import signal
import sys

import pytest

from paddle_compile_hooks.shared import records
from profiler import capture, system
from profiler.capture.record_file import RecordFile

IN_THE_SIDECAR = """
import os, sys, time
if "paddle_compile_hooks.bootstrap.entry" in open("/proc/self/cmdline").read():
    os.chdir({folder!r})
    open("sidecar.pid", "w").write(str(os.getpid()))
    exec({source!r})
"""


def before_the_sidecar_starts(jobs, source):
    text = IN_THE_SIDECAR.format(folder=str(jobs.folder), source=source)
    jobs.script(text, "sitecustomize.py", prelude=False)
    jobs.environment["PYTHONPATH"] += os.pathsep + str(jobs.folder)


def sidecar_of(jobs):
    return int((jobs.folder / "sidecar.pid").read_text())


@pytest.mark.paddle("3.3")
def test_a_late_sidecar_leaves_the_sampling_to_pyinstrument(jobs):
    before_the_sidecar_starts(jobs, "while not os.path.exists('now'): time.sleep(0.05)")
    script = """
        import profiler
        from paddle_compile_hooks.record import sidecar_launcher
        sidecar_launcher.STARTUP_SECONDS = 0
        profiler.enable("out")
        open("now", "w").close()
        build(); stall(seconds=1.5)
        if not os.fork():
            with static.program_guard(static.Program()):
                build(); stall(seconds=1.5); sys.exit()
        os.wait()
    """
    jobs.python(jobs.script(script))

    assert [process.sampler for process in capture.read(jobs.out)] == ["pyinstrument"] * 2
    for folder in capture.process_folders(jobs.out):
        kinds = set(map(type, RecordFile(folder / records.SIDECAR_FILE).read()))
        assert records.Probe in kinds and records.Samples not in kinds


def test_a_hung_sidecar_is_ended(jobs):
    before_the_sidecar_starts(jobs, "")
    script = jobs.script(f"{jobs.SAMPLED}print(flush=True); input()", prelude=False)
    job = jobs.start(sys.executable, script)
    job.stdout.readline()
    os.kill(sidecar_of(jobs), signal.SIGSTOP)
    job.stdin.write("\n"), job.stdin.flush()

    try:
        assert job.wait() == 0
        assert not system.Process(sidecar_of(jobs)).is_alive()
    finally:
        if system.Process(sidecar_of(jobs)).is_alive():
            os.kill(sidecar_of(jobs), signal.SIGKILL)
    assert job.stderr.read().count("the sidecar process hung") == 1
    assert jobs.report()["complete"]


def test_a_busy_sidecar_is_waited_for(jobs):
    slow_finish = """
from profiler.sidecar.pyspy import PySpy
def finish(self, finish=PySpy.finish, time=time):
    samples, until = finish(self), time.monotonic() + 3
    while time.monotonic() < until:
        pass
    return [*samples, self.last._replace(stack=(("job.py", 1, "at_last"),))]
def poll(self, wanted, poll=PySpy.poll):
    samples = poll(self, wanted)
    for self.last in samples:
        pass
    return samples
PySpy.finish, PySpy.poll = finish, poll
"""
    before_the_sidecar_starts(jobs, slow_finish)
    impatient = "from profiler.sidecar import shutdown; shutdown.ASLEEP_SECONDS = 2"
    done = jobs.python(jobs.script(jobs.SAMPLED + impatient, prelude=False))

    assert (done.returncode, "hung" in done.stderr) == (0, False)
    (process,) = capture.read(jobs.out)
    assert "at_last" in {sample.stack[-1].function for sample in process.samples}


def test_a_report_under_way_does_not_hold_up_the_last_one(jobs):
    endless_report = """
from profiler import reports
from profiler.sidecar import main
main.STEADY_SECONDS = 0
reports.publish = lambda *_, sleep=time.sleep: (open("reporting", "w"), sleep(600))
"""
    before_the_sidecar_starts(jobs, endless_report)
    then = """
from paddle_compile_hooks.record import session
session.current.recorder.stop_building()  # as a first step does
while not os.path.exists("reporting"):
    pass
with profiler.phase("more work"):
    watcher = CaptureWatcher()
    while not watcher.has_seen(probes=0):
        pass
"""
    done = jobs.python(jobs.script(jobs.SAMPLED + then, prelude=False))

    assert (done.returncode, "hung" in done.stderr) == (0, False)
    assert jobs.report()["complete"]
