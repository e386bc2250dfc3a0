"""One probe runs under `python` and under the tool, and the two must agree."""

import os
import signal
import sys

import pytest

pytestmark = pytest.mark.paddle("1.7", "3.3")

PROBE = """
import atexit, os, pickle, signal, sys, threading, traceback
import hooks, profiler
from static_graph import ops, static

class Thing:
    pass

ops.tanh(static.data("x", [1]))
print(sys.argv, sys.path, __name__, __file__, sorted(globals()), __spec__ and __spec__.name)
print(hooks.OWNER, profiler.OWNER, sys.modules["sitecustomize"].OWNER)
print(sys.stdin.read(), [frame.name for frame in traceback.extract_stack()])
print(threading.active_count(), sys.getprofile(), sys.gettrace())
print([signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)])
try:
    while os.wait():
        print("a child")  # Paddle 1.7's import leaves one
except ChildProcessError:
    print("no more children")
atexit.register(lambda: print(len(pickle.dumps(Thing()))))
try:
    ops.concat([static.data("a", [2, 3]), static.data("b", [4, 5])])
except Exception:
    traceback.print_exc(file=sys.stdout)
sys.exit(7)
"""


@pytest.mark.parametrize("target", [["probe.py"], ["-m", "probe"]])
def test_the_script_cannot_tell(jobs, target):
    own = jobs.folder / "own"
    own.mkdir()
    for name in ("hooks", "profiler", "sitecustomize"):
        (own / f"{name}.py").write_text("OWNER = 'the project'")
    jobs.environment["PYTHONPATH"] += os.pathsep + str(own)
    jobs.script(PROBE, "probe.py", prelude=False)
    arguments = (*target, "-o", "--fix", "--", "--help", "参数")

    bare = jobs.python(*arguments, text="typed in")
    profiled = jobs.profile("--fail-on", "slow", *arguments, text="typed in")

    assert bare.returncode == profiled.returncode == 7
    assert profiled.stdout == bare.stdout
    assert jobs.report()["sampler"] == "py-spy"


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_scripts_handler_once(jobs, send):
    script = jobs.script(
        """
        import os, select, signal, time
        # The signal may come at any moment: inside a `print`, or just before a wait.
        signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted\\n"))
        os.write(1, b"ready\\n")
        while not select.select([0], [], [], 0.1)[0]:
            pass
        time.sleep(0.5)
        """,
        prelude=False,
    )
    job = jobs.start_tool(script)
    jobs.wait_for(job.stdout, "ready")
    send(job.pid, signal.SIGINT)
    jobs.wait_for(job.stdout, "interrupted")
    done = jobs.finish(job, "\n")

    assert (done.returncode, done.stdout) == (0, "")


def test_ctrl_c_gives_the_same_traceback_and_status(jobs):
    script = jobs.script("build(5); print('ready', flush=True); time.sleep(60)")
    endings = []
    for job in (
        jobs.start(sys.executable, script),
        jobs.start_tool("--quiet", "-o", jobs.out, script),
    ):
        jobs.wait_for(job.stdout, "ready")
        os.killpg(job.pid, signal.SIGINT)
        done = jobs.finish(job)
        traceback = done.stderr[done.stderr.index("Traceback") :]
        endings.append(
            (done.returncode, [line for line in traceback.splitlines() if "^" not in line])
        )

    assert endings[0] == endings[1]
    assert jobs.report()["ops"]["total"] >= 5


@pytest.mark.paddle("3")
def test_sot_compiles_the_same(jobs):
    script = jobs.script(
        """
        import paddle
        from paddle.jit.sot.opcode_translator.executor.executor_cache import OpcodeExecutorCache
        from paddle.jit.sot.utils import exceptions

        breaks, raised = [], exceptions.BreakGraphError.__init__
        def noted(self, reason=None):
            breaks.append(type(reason).__name__)
            raised(self, reason)
        exceptions.BreakGraphError.__init__ = noted

        def step(x):
            y = paddle._C_ops.tanh(x * x) @ x
            if y.sum() > 0:
                y = paddle.tanh(y)
            return paddle._C_ops.exp(y) > x

        print(paddle.jit.to_static(step, full_graph=False)(paddle.ones([2, 2])).tolist())
        print(breaks, sorted(code.co_name for code in OpcodeExecutorCache().cache))
        """,
        prelude=False,
    )
    bare, profiled = jobs.python(script), jobs.profile(script)

    assert "Break" in bare.stdout
    assert profiled.stdout == bare.stdout
    assert jobs.report()["ops"]["total"] > 0
