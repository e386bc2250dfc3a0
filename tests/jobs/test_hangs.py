"""Real jobs that stop after their first result, and healthy ones that look much like them.

They mostly sleep, and each has to for long, so all run at once.
"""

import os
import signal

import pytest

import profiler
from profiler import capture

pytestmark = pytest.mark.paddle("3.3")

SHARED = """
import http.server, os, queue, sys, threading, time, paddle
model = paddle.nn.Linear(2, 2)
optimizer = paddle.optimizer.SGD(0.1, model.parameters())

def train(steps):
    for _ in range(steps):
        model(paddle.ones([1, 2])).sum().backward()
        optimizer.step()

def executor():
    "Returns a function that runs a small program."
    paddle.enable_static()
    out, runner = paddle.full([2], 1.0).tanh(), paddle.static.Executor()
    return lambda: runner.run(fetch_list=[out])

def announce():
    print(os.getpid(), flush=True)
"""

# Each ends in the line that is to be named.
HANGS = {
    "drained": "train(5); announce()\nqueue.Queue().get()",
    "uncounted": "train(300); announce()\nthreading.Event().wait()",
    "deadlock": "run = executor(); run(); run(); lock = threading.Lock(); announce()\n"
    "lock.acquire(); lock.acquire()",
}
HEALTHY = {
    "paced": "train(300); announce()\nwhile True: time.sleep(2); train(1)",
    "server": "train(5); announce()\n"
    "http.server.HTTPServer(('127.0.0.1', 0), None).serve_forever()",
    "consumer": "run = executor(); run(); run(); announce()\nwhile True: time.sleep(1)",
}


def test_a_hang_is_named_while_it_lasts_and_no_healthy_job_is(jobs):
    jobs.script(SHARED, "shared.py", prelude=False)
    started, pids = {}, {}
    for name, source in {**HEALTHY, **HANGS}.items():  # the healthy have the longer time
        script = jobs.script(f"from shared import *\n{source}", f"{name}.py", prelude=False)
        started[name] = jobs.start_tool("-o", name, script)
        pids[name] = int(started[name].stdout.readline())

    for name in HANGS:
        jobs.wait_for(started[name].stderr, "the job hangs")
    catchable = {"drained": signal.SIGINT, "deadlock": signal.SIGTERM}  # the job wakes to die
    for name, pid in pids.items():
        os.kill(pid, catchable.get(name, signal.SIGKILL))
    said = {name: jobs.finish(job).stderr for name, job in started.items()}

    for name in HANGS:
        first = profiler.load(jobs.folder / name).findings[0]
        assert (first.rule, first.user_site.file, first.user_site.line) == ("hang", f"{name}.py", 3)
        assert "and the job makes no progress" in said[name]
    for name in HEALTHY:
        assert "hang" not in {each.rule for each in profiler.load(jobs.folder / name).findings}
        assert "the job hangs" not in said[name]


def test_work_after_the_last_step_is_sampled(jobs):
    jobs.script(SHARED, "shared.py", prelude=False)
    script = """
        from shared import *
        def search(until):
            while time.monotonic() < until:
                pass
        train(2); time.sleep(2); search(time.monotonic() + 3)
    """
    jobs.profile(jobs.script(script, prelude=False))

    (process,) = capture.read(jobs.out)
    assert "search" in {sample.stack[-1].function for sample in process.samples}
