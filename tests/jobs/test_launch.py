"""Real launches whose wait is not compiling. Each job goes on until the profiler has seen it."""

import pytest

from profiler import capture, reports
from sampling import TICK_SECONDS

pytestmark = pytest.mark.paddle("2.6", "3.3")

PRELUDE = """
import zlib, os, re, sys, threading, time, paddle
from paddle_compile_hooks.record import session

def until_seen(*names):
    "Returns a function that tells whether the sidecar has written these names, in this order."
    path = os.path.join(session.current.folder, "sidecar.jsonl")
    # The job's source is written there too, but its quotes are escaped.
    pattern = re.compile(".*".join(f'"{name}"' for name in names), re.DOTALL)
    return lambda: pattern.search(open(path).read())

def step(size=1):
    model = paddle.nn.Linear(2, 2)
    optimizer = paddle.optimizer.SGD(0.1, model.parameters())
    for _ in range(3):
        model(paddle.ones([size, 2])).sum().backward()
        optimizer.step()
"""


def profiled(jobs, source, *options):
    jobs.script(PRELUDE, "shared.py", prelude=False)
    done = jobs.profile(*options, jobs.script(source, prelude=False))
    assert done.returncode == 0, done.stderr
    return capture.read(jobs.out)[0]


def install(jobs, name, source):
    folder = jobs.folder / "site-packages"
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.py").write_text(source)
    jobs.environment["PYTHONPATH"] += f":{folder}"


def test_imports_are_a_tree_from_before_paddle_and_so_are_the_steps_counted(jobs):
    install(jobs, "inner", "import time; time.sleep(0.01)")
    install(jobs, "outer", "\nimport inner")

    process = profiled(jobs, "import outer\nfrom shared import *\nstep(7)")

    report = jobs.report()
    rows = {row["package"]: row for row in report["imports"]}
    assert [rows[name]["site"]["line"] for name in ("outer", "inner")] == [1, 2]
    assert (rows["inner"]["imported_by"], rows["paddle"]["site"]["file"]) == ("outer", "shared.py")
    assert "shared" not in rows
    assert report["steps"]["count"] == 3 and report["startup"]["next_result_seconds"] > 0
    assert process.input_shapes == ((7, 2),)
    assert "<b>paddle</b>" in (jobs.out / "report.html").read_text("utf-8")


@pytest.mark.parametrize("is_saved", [False, True])
def test_bytecode_is_missed_only_where_it_is_not_saved(jobs, is_saved):
    install(jobs, "fresh", "x = 1")
    jobs.environment["PYTHONDONTWRITEBYTECODE"] = "" if is_saved else "1"

    process = profiled(jobs, "import fresh, shared")

    folders = {folder for _, _, folder in process.compiled}
    assert (str(jobs.folder / "site-packages") in folders) != is_saved


def test_a_syntax_error_in_an_import_has_its_usual_traceback(jobs):
    install(jobs, "broken", "x = (")
    script = jobs.script("import broken", prelude=False)

    assert jobs.profile(script).stderr.startswith(jobs.python(script).stderr)


def test_a_sleep_in_an_import_before_the_sampler_is_measured(jobs):
    install(jobs, "phonemes", "import time; time.sleep(0.7); sum(range(10**7))")
    script = """
        import time
        began = time.monotonic() - time.thread_time()
        import phonemes
        open("off the core", "w").write(str(time.monotonic() - time.thread_time() - began))
        import shared
    """
    profiled(jobs, script)

    slices = reports.load(jobs.out).slowest.ledger.slices
    waits = [s for s in slices if s.activity.value == "waiting" and "phonemes" in str(s.stack)]
    at_most = float((jobs.folder / "off the core").read_text())
    assert 0.7 - TICK_SECONDS < sum(each.seconds for each in waits) < at_most + TICK_SECONDS


SLEEPS = {
    "host": ("socket.create_connection(server.getsockname()).recv(1)", "127.0.0.1:"),
    "file lock": ("[fcntl.flock(file, fcntl.LOCK_EX) for file in files]", "job.py"),
    "pipe": ("os.read(os.pipe()[0], 1)", ""),
    "client": ("socket.create_server(('127.0.0.1', 0)).accept()", ""),
}


def test_a_sleep_says_what_it_is_for(jobs):
    calls = "".join(
        f"\n        sleep({kind!r}, lambda: {call})" for kind, (call, _) in SLEEPS.items()
    )
    script = f"""
        import fcntl, signal, socket
        from shared import *
        server = socket.create_server(("127.0.0.1", 0))
        files = open(__file__), open(__file__)
        def sleep(kind, call):
            is_seen = until_seen(kind, kind)
            signal.signal(signal.SIGALRM, lambda *_: is_seen() and 1 / 0)
            signal.setitimer(signal.ITIMER_REAL, 0.6, 0.6)
            try:
                call()
            except ZeroDivisionError:
                signal.setitimer(signal.ITIMER_REAL, 0){calls}
    """

    names = {each.kind: each.name for each in profiled(jobs, script).blocked if each.is_listening}

    assert all(SLEEPS[kind][1] in (names[kind] or "") for kind in SLEEPS)


WORKERS = {
    "thread": "worker = threading.Thread(target=decode); worker.start(); worker.join()",
    "loader": "next(iter(paddle.io.DataLoader(Lines(), num_workers=1)))",
}


@pytest.mark.parametrize("kind", WORKERS)
def test_a_worker_is_sampled_while_the_job_waits_for_it(jobs, kind):
    script = f"""
        from shared import *
        is_seen = until_seen("decode", "worker-samples", "worker-samples")
        def decode():
            while not is_seen():
                sum(range(10**6))
        class Lines(paddle.io.Dataset):
            __len__ = lambda self: 1
            __getitem__ = lambda self, index: decode() or 1.0
        {WORKERS[kind]}
    """
    profiled(jobs, script)

    slices = reports.load(jobs.out).slowest.ledger.slices
    followed = [[f.function for f in s.stack] for s in slices if s.activity.value == "waiting"]
    assert any("its worker" in names and "decode" in names for names in followed)


def test_a_child_that_dies_is_noted_with_its_status(jobs):
    script = """
        from shared import *
        if not os.fork():
            os._exit(7)
        while not until_seen("child-died")():
            time.sleep(0.05)
    """
    assert [child.status for child in profiled(jobs, script).dead_children] == [7]


def test_the_start_ends_with_the_last_predictor_and_every_run_is_counted(jobs):
    script = """
        from shared import *
        from cpp import served
        stages = [paddle.inference.create_predictor(served.config_of(name)) for name in "ab"]
        for stage in stages:
            served.predict(stage)
        for _ in range(1999):
            served.predict(stages[0])
    """
    export = "from cpp import served; served.export('a'); served.export('b')"
    assert jobs.python("-c", export).returncode == 0

    first, second = profiled(jobs, script).predictors

    assert reports.load(jobs.out).slowest.ledger.result_at == second.first_runs[0][1]
    assert second.shapes == ((1, 4, 4, 4),) and (first.runs, second.runs) == (2000, 1)


def test_a_silent_job_is_told_to_be_slow_and_not_hung(jobs):
    script = """
        import zlib, os, time, paddle
        model = paddle.nn.Linear(2, 2)
        optimizer = paddle.optimizer.SGD(0.1, model.parameters())
        while not os.path.exists("seen"):
            model(paddle.ones([1, 2])).sum().backward()
            optimizer.step()
            time.sleep(0.5)
    """
    job = jobs.start_tool("-o", jobs.out, jobs.script(script, prelude=False))

    jobs.wait_for(job.stderr, "but it has not hung: ")
    (jobs.folder / "seen").touch()

    assert "steps ran. After the first, each took" in jobs.finish(job).stderr
    (steps,) = jobs.out.glob("capture/*/steps.jsonl")
    assert len(steps.read_text().splitlines()) == 1
