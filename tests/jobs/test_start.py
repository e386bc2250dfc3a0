"""A real job's start, from its launch."""

import os
import signal
import time

import pytest

from sampling import TICK_SECONDS

pytestmark = pytest.mark.paddle("2.6", "3.3")


def test_the_parts_add_up_to_the_time_from_launch(jobs):
    script = jobs.script(
        """
        import subprocess, time, paddle
        from sampling import CaptureWatcher
        model, watcher = paddle.nn.Linear(2, 2), CaptureWatcher()
        while not watcher.has_seen(probes=0):
            pass
        subprocess.run(["sleep", str(1 + (time.monotonic() - float(input())) / 4)])
        before = time.monotonic()
        model(paddle.ones([1, 2])).sum().backward()
        paddle.optimizer.SGD(0.1, model.parameters()).step()
        print(before, time.monotonic())
        """,
        prelude=False,
    )
    launch = time.monotonic()
    job = jobs.start_tool("-o", jobs.out, script)
    launched = time.monotonic()
    done = jobs.finish(job, f"{launch}\n")

    report, (before, after) = jobs.report(), map(float, done.stdout.split())
    startup = report["startup"]
    parts = {part["name"]: part["seconds"] for part in startup["parts"]}
    assert sum(parts.values()) == pytest.approx(startup["seconds"])
    assert before - launched - TICK_SECONDS < startup["seconds"] < after - launch + TICK_SECONDS
    assert {"import paddle", "waiting", "the script's own work"} <= parts.keys()
    titles = [finding["title"] for finding in report["findings"] if finding["rule"] == "waiting"]
    assert titles == ["Line 7 of job.py waits for a child process (sleep)"]
    assert "from launch to the first result" in done.stderr


def test_a_loop_without_end_is_named_while_it_runs_and_after_the_kill(jobs):
    script = jobs.script(
        """
        import zlib, os, paddle
        def rows(batch):
            return paddle.stack([paddle.tanh(row) for row in batch])
        print(os.getpid(), flush=True)
        spec = [paddle.static.InputSpec([-1, 8])]
        paddle.jit.save(paddle.jit.to_static(rows, spec, full_graph=True), "net")
        """,
        prelude=False,
    )
    job = jobs.start_tool("-o", jobs.out, script)
    pid = int(job.stdout.readline())
    jobs.wait_for(job.stderr, "the loop at job.py:4 in rows will never end")
    os.kill(pid, signal.SIGKILL)
    done = jobs.finish(job)

    report = jobs.report()
    first = report["findings"][0]
    assert (first["rule"], first["culprit"]["line"]) == ("unrolled-loop", 4)
    assert report["ending"] == "killed"
    assert "The job was killed (SIGKILL). A loop in rows adds ops without end." in done.stderr
