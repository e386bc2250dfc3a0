"""Where a real job's start begins and ends, and whose samples it has."""

import sys
import time

import pytest

from profiler import capture, reports
from sampling import TICK_SECONDS

pytestmark = pytest.mark.paddle

FAILS_FIRST = """
import numpy
from static_graph import dense
out = dense(static.data("x", [2, 4]), 4)
executor = static.Executor(CPU)
executor.run(static.default_startup_program())
def step(width):
    executor.run(feed={"x": numpy.ones((2, width), "float32")}, fetch_list=[out])
try:
    step(9)
except Exception:
    print(time.monotonic_ns())
"""


def test_a_run_that_raises_is_no_result(jobs):
    assert jobs.profile(jobs.script(FAILS_FIRST)).stdout

    assert jobs.report()["startup"]["has_result"] is False


def test_the_start_lasts_until_the_retry_has_worked(jobs):
    failed = int(jobs.profile(jobs.script(FAILS_FIRST + "time.sleep(0.3); step(4)")).stdout)

    (folder,) = capture.process_folders(jobs.out)
    failed_at = (failed - capture.liveness.header_of(folder).start) / 1e9
    assert reports.load(jobs.out).slowest.ledger.result_at > failed_at + 0.3


@pytest.mark.parametrize("line", ["sleep 2; exec {} job.py", "sleep 2; {} job.py; true"])
def test_what_a_shell_does_before_python_has_its_own_name(jobs, line):
    jobs.script("import time; print(time.monotonic()); import static_graph", prelude=False)
    launch = time.monotonic()
    first_line = float(jobs.profile("bash", "-c", line.format(sys.executable)).stdout)

    parts = {each["name"]: each["seconds"] for each in jobs.report()["startup"]["parts"]}
    assert parts["the command, before Python"] > 2 - TICK_SECONDS
    assert parts["starting Python"] < first_line - launch - 2 + TICK_SECONDS


def test_a_threads_last_stack_ends_with_the_thread(jobs):
    script = """
        import threading
        from sampling import CaptureWatcher
        def in_a_thread():
            build(1)
            watcher = CaptureWatcher()
            while not watcher.has_seen(seconds=0.1, probes=0, function="in_a_thread"):
                pass
        def afterwards():
            watcher = CaptureWatcher()
            while not watcher.has_seen(seconds=0.1, probes=0, function="afterwards"):
                pass
        thread = threading.Thread(target=in_a_thread)
        tasks = set(os.listdir("/proc/self/task"))
        thread.start()
        (task,) = set(os.listdir("/proc/self/task")) - tasks
        thread.join()
        while os.path.exists(f"/proc/self/task/{task}"):  # it outlives `join` by a moment
            pass
        print(time.monotonic_ns())
        afterwards()
    """
    joined = int(jobs.profile(jobs.script(script)).stdout)

    (folder,) = capture.process_folders(jobs.out)
    samples = [s for s in capture.read(jobs.out)[0].samples if "in_a_thread" in str(s.stack)]
    assert 0 < samples[-1].end < (joined - capture.liveness.header_of(folder).start) / 1e9
