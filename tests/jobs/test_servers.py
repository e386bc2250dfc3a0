"""A real gunicorn with two workers, and workers that are forked by hand."""

import concurrent.futures
import os
import re
import signal
import urllib.request

import pytest

from profiler import capture
from support import PATIENCE_SECONDS

pytestmark = pytest.mark.paddle("3.3")

APP = """
import os, time, paddle
from cpp import served
predictor = paddle.inference.create_predictor(served.config_of("net"))

def app(environ, start):
    served.predict(predictor)
    open(f"answered-{os.getpid()}", "w").close()
    while sum(name.startswith("answered") for name in os.listdir()) < 2:  # so that each gets one
        time.sleep(0.05)
    start("200 OK", [])
    return [str(os.getpid()).encode()]
"""


def ask(address):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(address, timeout=PATIENCE_SECONDS) as answer:
        return int(answer.read())


@pytest.mark.parametrize("options", [[], ["--preload"]], ids=["plain", "preload"])
def test_each_worker_of_gunicorn_is_in_the_report(jobs, options):
    assert jobs.python("-c", "from cpp import served; served.export('net')").returncode == 0
    jobs.script(APP, "app.py", prelude=False)
    jobs.environment.update(HOME=str(jobs.folder), XDG_RUNTIME_DIR=str(jobs.folder))
    gunicorn = "-m", "gunicorn", "--workers", 2, "--bind", "127.0.0.1:0", "--timeout", 0
    server = jobs.start_tool("-o", jobs.out, *gunicorn, *options, "app:app")
    address = re.findall(r"http://[\d.:]+", jobs.wait_for(server.stderr, "Listening at"))[-1]

    with concurrent.futures.ThreadPoolExecutor(2) as clients:
        workers = set(clients.map(ask, [address] * 2))
    server.terminate()
    done = jobs.finish(server)

    answering = [process for process in capture.read(jobs.out) if process.results]
    assert {process.pid for process in answering} == workers and len(workers) == 2
    assert all(process.predictors[0].model.endswith("net.json") for process in answering)
    report = jobs.report()
    assert (done.returncode, report["ending"], report["complete"]) == (0, "finished", True)
    assert len(report["processes"]) == 2 + len(options)
    assert not {"waiting", "hang"} & {finding["rule"] for finding in report["findings"]}


def test_a_forked_worker_that_calls_a_dynamic_model_is_recorded(jobs):
    script = """
        import os, sys, paddle
        model = paddle.nn.Linear(2, 2)
        model(paddle.ones([1, 2]))
        for calls in 0, 1:
            if not os.fork():
                for _ in range(calls):
                    print(os.getpid(), model(paddle.ones([3, 2])).shape[0])
                sys.exit()
            os.wait()
    """
    pid = int(jobs.profile(jobs.script(script, prelude=False)).stdout.split()[0])

    (worker,) = (process for process in capture.read(jobs.out) if process.is_forked)
    assert (worker.pid, worker.input_shapes) == (pid, ((3, 2),))


def test_a_worker_that_hangs_in_its_parents_executor_is_named(jobs):
    script = """
        import numpy
        x = static.data("x", [1])
        out, executor = [ops.tanh(x), ops.exp(x)], static.Executor(CPU)
        def answer():
            executor.run(feed={"x": numpy.ones(1, "f4")}, fetch_list=out)
        answer(); answer()
        if not os.fork():
            print(os.getpid(), flush=True)
            answer()
        os.wait()
    """
    job = jobs.start_tool("-o", jobs.out, jobs.script(script))
    worker = int(job.stdout.readline())
    try:
        jobs.wait_for(job.stderr, "the job hangs")
    finally:
        os.kill(worker, signal.SIGKILL)
    jobs.finish(job)

    first = jobs.report()["findings"][0]
    assert (first["rule"], first["user_site"]["function"]) == ("hang", "answer")
    assert "after the fork" in first["advice"]


ASYNC_WORKER = """
import asyncio

def run(address):
    import paddle
    from cpp import served
    from sampling import CaptureWatcher
    predictor = paddle.inference.create_predictor(served.config_of("net"))
    watcher, loop = CaptureWatcher(), asyncio.new_event_loop()
    if address == "unix":
        loop.run_until_complete(loop.create_unix_server(asyncio.Protocol, "socket"))
    else:
        loop.run_until_complete(loop.create_server(asyncio.Protocol, "127.0.0.1", 0))
    def look():
        if watcher.has_seen(seconds=4, probes=0):
            served.predict(predictor)
            loop.stop()
        loop.call_later(1, look)
    loop.call_soon(look)
    loop.run_forever()
"""


@pytest.mark.parametrize("address", ["tcp", "unix"])
def test_a_spawned_worker_that_awaits_its_first_client_is_idle(jobs, address):
    """As under `uvicorn --workers`, all frames of the wait are a library's."""
    assert jobs.python("-c", "from cpp import served; served.export('net')").returncode == 0
    (jobs.folder / "site-packages").mkdir()
    jobs.script(ASYNC_WORKER, "site-packages/server.py", prelude=False)
    script = """
        import multiprocessing, os, sys
        sys.path.append(os.path.abspath("site-packages"))
        import server
        if __name__ == "__main__":
            spawning = multiprocessing.get_context("spawn")
            spawning.Process(target=server.run, args=sys.argv[1:]).start()
    """
    jobs.profile(jobs.script(script, prelude=False), address)

    report = jobs.report()
    parts = {part["name"]: part["seconds"] for part in report["startup"]["parts"]}
    assert "waiting" not in [finding["rule"] for finding in report["findings"]]
    assert parts["idle, before a request"] > parts.get("waiting", 0)
    (worker,) = capture.read(jobs.out)
    assert worker.predictors[0].making[0] >= max(end for _, end, _ in worker.setups)
