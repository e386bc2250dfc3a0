"""Native stacks of real processes, and that a pause does them no harm."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from unittest import mock

import pytest

from busy import library  # noqa: F401
from profiler.sidecar import native
from profiler.system import Process
from support import PATIENCE_SECONDS, wait_until

# It runs a function of the library until its input closes, and prints the result.
JOB = """
import ctypes, os, subprocess, sys, threading
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
library = ctypes.CDLL(sys.argv[1])
threading.Thread(target=lambda: (sys.stdin.read(), library.finish()), daemon=True).start()
reader = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
print(flush=True)
print(getattr(library, sys.argv[2])(reader.stdin.fileno()))
"""
# It holds the job in a pause until its own input closes.
SAMPLER = """
import sys
from profiler.system import Process
pid = int(sys.argv[1])
try:
    with Process(pid).native_stacks()._pause(pid):
        print(flush=True)
        sys.stdin.read()
except ProcessLookupError:
    pass
print(flush=True)
import time; time.sleep(600)
"""
PAUSES = 500


class Job:
    def __init__(self, library, function, resources):  # noqa: F811
        self._resources = resources
        self.popen = self._start(JOB, library, function)
        self.pid = self.popen.pid
        memory = resources.enter_context(open(f"/proc/{self.pid}/mem", "rb"))  # noqa: SIM115
        self.process = Process(self.pid, memory.fileno())
        self.stacks = self.process.native_stacks()
        wait_until(lambda: function in self.functions())

    def functions(self):
        frames = self.stacks.of_sleeping(self.pid) or self.stacks.of_running(self.pid)
        return [function for file, function in frames if file in ("libbusy.so", "")]

    def held_by_another(self):
        return self._start(SAMPLER, self.pid)

    def result(self):
        return int(self.popen.communicate(timeout=PATIENCE_SECONDS)[0])

    def _start(self, source, *arguments):
        command = [sys.executable, "-c", source, *map(str, arguments)]
        popen = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._resources.enter_context(popen)
        self._resources.callback(popen.kill)
        assert popen.stdout.readline()
        return popen


@pytest.fixture
def start(library):  # noqa: F811
    with contextlib.ExitStack() as resources:
        yield lambda function: Job(library, function, resources)


@pytest.mark.parametrize(
    ("function", "callees"),
    [
        ("count", ["void busy::Count<long>(long)"]),
        ("aligned", ["busy::Aligned(int)", "void busy::Count<long>(long)"]),
        ("generated", ["busy::Generated()", ""]),
    ],
)
def test_a_stripped_library_is_unwound_from_the_interpreter(start, function, callees):
    job = start(function)

    wait_until(lambda: job.functions() == [function, *callees])
    assert job.stacks.of_running(job.pid)[0][1] == "_PyEval_EvalFrameDefault"
    wait_until(lambda: job.stacks.is_computing(job.pid))


def test_a_sleeping_thread_is_read_with_no_pause(start):
    job = start("asleep")
    paused = job.stacks.paused

    wait_until(lambda: ("libbusy.so", "asleep") in (job.stacks.of_sleeping(job.pid) or ()))
    assert job.stacks.paused == paused


def test_a_wait_that_the_kernel_would_not_restart_is_not_broken(start):
    job = start("polling")
    for _ in range(PAUSES):
        assert job.stacks.of_running(job.pid)

    assert job.result() == 0


def test_a_long_write_is_not_taken_for_computing(library):  # noqa: F811
    command = [sys.executable, "-c", JOB, str(library), "writing"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        assert job.stdout.readline() and job.stdout.readline() == b"writing\n"
        stacks = Process(job.pid).native_stacks()
        wait_until(lambda: stacks.of_sleeping(job.pid) is not None)
        for _ in range(PAUSES):
            time.sleep(0.002)
            if stacks.is_computing(job.pid):
                stacks.of_running(job.pid)

        assert int(job.communicate()[0]) == 0


def test_no_signal_is_lost(start):
    job = start("signalled")
    wait_until(lambda: "count" in job.functions())
    sending = f"import os, time\nfor _ in range({PAUSES}): os.kill({job.pid}, {signal.SIGRTMIN:d}); time.sleep(5e-4)"  # noqa: E501
    with subprocess.Popen([sys.executable, "-c", sending]) as sender:
        while sender.poll() is None:
            job.stacks.of_running(job.pid)

    assert job.result() == PAUSES


def test_a_stopped_job_stays_stopped(start):
    job = start("count")
    os.kill(job.pid, signal.SIGSTOP)
    for _ in range(20):
        job.stacks.of_running(job.pid)
    wait_until(job.process.is_stopped)
    used = job.process.cpu_seconds()
    time.sleep(0.1)

    assert job.process.is_stopped() and job.process.cpu_seconds() == used
    os.kill(job.pid, signal.SIGCONT)
    job.result()


def test_a_job_goes_on_if_its_sampler_dies_in_a_pause(start):
    job = start("count")
    sampler = job.held_by_another()
    assert job.process.is_held_by_debugger()

    sampler.kill()
    job.result()
    assert job.popen.returncode == 0


def test_the_parent_learns_of_a_job_that_is_killed_in_a_pause(start):
    job = start("count")
    sampler = job.held_by_another()

    job.popen.kill()
    sampler.stdin.close()
    assert job.popen.wait(PATIENCE_SECONDS) == -signal.SIGKILL
    assert sampler.poll() is None


def test_a_job_under_a_debugger_is_left_to_it(start):
    job = start("count")
    job.held_by_another()

    with pytest.raises(PermissionError):
        job.stacks.of_running(job.pid)
    assert job.process.is_held_by_debugger()


def test_pauses_stay_within_their_share_however_long_each_is(monkeypatch):
    stacks = mock.Mock(paused=0, **{"of_sleeping.return_value": None})
    now = 0

    def pause(task):
        stacks.paused += 10**7
        return [("libbusy.so", "count")]

    stacks.of_running = pause
    monkeypatch.setattr(native, "clock", lambda: now)
    process, job = mock.Mock(native_stacks=lambda: stacks), mock.Mock(stage="BuildInstruction")
    watch = native.NativeWatch(process, job, mock.Mock())
    for now in range(0, 5 * 10**9, 10**7):  # noqa: B007
        watch.look(is_starting=True, loops=None)

    assert 0 < stacks.paused < 0.02 * now
