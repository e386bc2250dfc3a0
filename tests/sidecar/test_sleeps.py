"""A look at the job stands only for the time in which the kernel had it asleep."""

import subprocess
import sys
import time

from profiler.sidecar.waits import Sleeps
from profiler.system import Process
from support import wait_until

JOB = """
import time
print(flush=True); input()
until = time.process_time() + 0.5
while time.process_time() < until:
    pass
print(flush=True); input()
"""


def test_work_between_two_looks_is_no_wait():
    blocked, pipe = [], subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", JOB], stdin=pipe, stdout=pipe, bufsize=0) as job:
        sleeps, began = Sleeps(Process(job.pid), blocked.append), time.monotonic_ns()
        for _ in range(2):
            job.stdout.readline()
            wait_until(lambda: Process(job.pid).sleep_of(job.pid))
            sleeps.look(job.pid)
            job.stdin.write(b"\n")
        sleeps.close()

    awake = blocked[-1].end - began - sum(each.end - each.start for each in blocked)
    assert awake >= 0.5e9
