"""py-spy reads a job that runs on, so what it reports can be torn."""

import signal
import subprocess
import sys
import time

import pytest

from profiler.analysis.detectors.advice import enclosing_lines
from profiler.sidecar.pyspy import PySpy, read_trace
from support import wait_until

TORN_LINE = 4294965811  # as py-spy gave it


def event(kind, microseconds, line, file="job.py", function="build"):
    frame = {"filename": file, "line": line}
    return {"ph": kind, "ts": microseconds, "tid": 1, "name": function, "args": frame}


def test_an_impossible_line_is_unknown():
    events = [event("B", 0, 7), event("B", 0, TORN_LINE), event("E", 10, TORN_LINE)]

    (sample,) = read_trace(events, zero=0)
    assert sample.stack == (("job.py", 7, "build"), ("job.py", 0, "build"))


@pytest.mark.parametrize("torn", [{"file": "\0\0\0\0ops.py"}, {"function": "\0" * 8}])
def test_a_stack_with_a_name_from_reused_memory_is_no_sample(torn):
    inner = [event("B", 10, 3, **torn), event("E", 20, 3, **torn)]

    samples = read_trace([event("B", 0, 7), *inner, event("E", 30, 7)], zero=0)

    assert [(each.start, each.end) for each in samples] == [(0, 10_000), (20_000, 30_000)]


def test_a_line_past_the_end_of_its_file_is_not_counted_down_from():
    source = {1: "def build():", 2: "    for op in ops:", 3: "        scan()"}

    assert list(enclosing_lines(10**18, source)) == [3, 2, 1]


def test_a_py_spy_that_is_slow_to_stop_stretches_no_sample():
    allow = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)"
    command = [sys.executable, "-c", f"{allow}; print(flush=True); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        spy = PySpy(job.pid, native=False)
        wait_until(lambda: spy.poll(wanted=True))  # the next chunk is then under way
        (chunk,) = spy._chunks
        chunk._process.send_signal(signal.SIGSTOP)
        chunk.stop()
        stopped_at = time.monotonic_ns()
        time.sleep(1)
        chunk._process.send_signal(signal.SIGCONT)
        samples = spy.finish()
        job.communicate(b"\n")

    assert all(sample.end <= stopped_at for sample in samples)
