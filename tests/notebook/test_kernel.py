"""A real IPython kernel."""

import json
import os
import random
import re
import sys
import time

import pytest

from profiler import reports
from profiler.analysis.time.intervals import cut
from profiler.capture import process_folders
from profiler.capture.liveness import header_of
from support import PATIENCE_SECONDS, ROOT

pytestmark = pytest.mark.paddle("3.3")

BUILD = """
import paddle
paddle.enable_static()
x = paddle.static.data("x", [1])
for _ in range(613):
    x = paddle.tanh(x)
ops = list(paddle.static.default_main_program().global_block().ops)
"""
STALL = """
watcher = CaptureWatcher()
for op in ops:
    if watcher.has_seen(1, ops=len(ops)):
        break
    for other in ops:
        due = time.monotonic() + 0.05 / len(ops)
        while time.monotonic() < due:
            other is op
"""


@pytest.fixture
def run(tmp_path):
    """Runs a cell, and gives what it displayed. What it printed is then in `run.printed`.

    Stop is pressed as the cell prints any of `stop_at`, after a delay.
    """
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc", ip=str(tmp_path / "kernel"))
    manager.kernel_spec.argv[0] = sys.executable
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    del environment["PYTEST_CURRENT_TEST"]  # or the kernel would not show what is written to fd 2
    manager.start_kernel(cwd=tmp_path, env=environment)
    client = manager.blocking_client()
    client.start_channels()
    client.wait_for_ready(PATIENCE_SECONDS)

    def run_cell(source, raises=None, stop_at=(), delay=0):
        shown, run_cell.printed = [], ""

        def on_output(message):
            content = message["content"]
            shown.extend([content["data"]] if "data" in content else [])
            run_cell.printed += content.get("text", "")
            if any(cue in content.get("text", "") for cue in stop_at):
                time.sleep(delay)
                manager.interrupt_kernel()

        reply = client.execute_interactive(
            source, timeout=PATIENCE_SECONDS, output_hook=on_output, stop_on_error=False
        )
        assert reply["content"].get("ename") == raises, reply["content"]
        return shown

    run_cell("import profiler, time\nfrom sampling import CaptureWatcher")
    yield run_cell
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def report(tmp_path):
    return json.loads((tmp_path / "out" / "report.json").read_text())


def test_time_between_cells_is_no_compile_time(run, tmp_path):
    run("profiler.enable('out')")
    run(BUILD)
    idle_from = time.monotonic_ns()
    time.sleep(2)
    idle_until = time.monotonic_ns()
    run("x = paddle.tanh(x)")
    (shown,) = run("profiler.disable()")

    build, (folder,) = reports.load(tmp_path / "out").slowest, process_folders(tmp_path / "out")
    idle = [(each - header_of(folder).start) / 1e9 for each in (idle_from, idle_until)]
    assert build.ledger.compiling and not any(cut(idle, build.ledger.slices))
    assert "waiting" not in [finding.rule for finding in build.findings]
    assert "<iframe" in shown["text/html"]


def test_a_stall_in_a_cell_is_proved_and_shown_as_the_cell(run, tmp_path):
    run("token = 'secret'")
    run("profiler.enable('out')")
    run(BUILD)
    run(STALL)
    run("profiler.disable();")

    first = report(tmp_path)["findings"][0]
    assert first["kind"] == "superlinear"
    assert (first["culprit"]["file"], first["culprit"]["line"]) == ("Cell In[5]", 2)
    assert "for other in ops" in (tmp_path / "out" / "report.html").read_text()
    assert not any("secret" in file.read_text() for file in tmp_path.glob("out/capture/*/*"))


def test_the_magic_shows_the_report_also_of_a_cell_that_is_interrupted(run, tmp_path):
    run("%load_ext profiler")
    cell = f"%%compile_prof -o out{BUILD}{STALL}raise KeyboardInterrupt"
    (shown,) = run(cell, raises="KeyboardInterrupt")

    first = report(tmp_path)["findings"][0]
    assert (first["kind"], first["culprit"]["file"]) == ("superlinear", "Cell In[3]")
    assert cell.splitlines()[first["culprit"]["line"] - 1].strip() == "for op in ops:"
    assert "The job was interrupted." in shown["text/html"]
    assert not re.search(r"(src|href)=(&quot;)?http", shown["text/html"])
    assert run("len(ops)") == [{"text/plain": "614"}]


ENDLESS = """
with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
    x = paddle.static.data("x", [1, 4])
    print("building", flush=True)
    while True:
        x = paddle.nn.Linear(4, 4)(x)
"""
# Stop lands in the call that C++ makes for the op's stack, which is where it does harm.
STOP_IN_AN_OP = """
import signal, sys
def stop(frame, event, _):
    if event == "call" and frame.f_code.co_name == "extract_stack":
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)
x = paddle.static.data("x", [1])
sys.setprofile(stop)
y = paddle.tanh(x)
"""
STOP_IN_THE_REPORT = """
import signal
from profiler import reports
publish = reports.publish
reports.publish = lambda *args: signal.raise_signal(signal.SIGINT) or publish(*args)
"""


@pytest.fixture
def magic(run):
    run("%load_ext profiler\nimport paddle\npaddle.enable_static()")
    return run


def test_stop_inside_an_ops_call_comes_once_the_op_is_built(magic, tmp_path):
    last_op = "paddle.static.default_main_program().global_block().ops[-1].name()"
    magic(f"%%compile_prof -o out{STOP_IN_AN_OP}", raises="KeyboardInterrupt")
    assert (report(tmp_path)["ending"], report(tmp_path)["ops"]["total"]) == ("interrupted", 2)

    magic("profiler.enable('cells', quiet=True)")
    magic(STOP_IN_AN_OP, raises="KeyboardInterrupt")
    assert magic(f"len(profiler.disable().graph), {last_op}") == [
        {"text/plain": "(2, 'pd_op.tanh')"}
    ]
    assert magic("signal.getsignal(2) is signal.default_int_handler") == [{"text/plain": "True"}]


def test_twenty_stops_leave_the_kernel_alive_and_each_has_a_report(magic):
    for delay in random.Random(0).choices(range(50), k=20):
        cell = f"%%compile_prof{ENDLESS}"
        (shown,) = magic(cell, "KeyboardInterrupt", stop_at=["building"], delay=delay / 1000)
        assert "The job was interrupted." in shown["text/plain"]


def test_a_second_stop_does_not_lose_the_report(magic, tmp_path):
    magic(STOP_IN_THE_REPORT)
    (shown,) = magic(f"%%compile_prof -o out{ENDLESS}", "KeyboardInterrupt", stop_at=["building"])
    assert report(tmp_path)["ending"] == "interrupted"
    assert f"Making the report in {tmp_path / 'out'}" in magic.printed
    outside_the_frame = shown["text/html"].partition("<iframe")[0]
    for text in (shown["text/plain"], outside_the_frame):
        assert "The job was interrupted." in text and str(tmp_path / "out") in text


def test_a_cell_that_hangs_gets_the_notice(magic):
    cell = f"%%compile_prof{BUILD}while True:\n    pass"
    magic(cell, "KeyboardInterrupt", stop_at=["no op built for"])
    assert "of compile time" not in magic.printed, "the page stands for the summary"


def test_the_magic_keeps_the_last_value_and_explains_its_options(run):
    run("%load_ext profiler")
    assert run("%%compile_prof\nx = 6\nx * 7")[-1] == {"text/plain": "42"}
    assert len(run("%%compile_prof\nx * 7;  # hidden")) == 1
    assert run("%%compile_prof --help\n1 / 0") == []
    assert "--no-cpp" in run.printed
    for options in ("--fox", "-o 'out", "-o /dev/null"):
        run(f"%%compile_prof {options}\n1", raises="UsageError")


def test_a_cell_may_await_on_the_kernels_own_loop(run):
    run("%load_ext profiler\nimport asyncio\nloop = asyncio.get_running_loop()")
    run("ready = loop.create_future()\nloop.call_later(0.1, ready.set_result, 'it\\'s 41');")

    report, value = run("%%compile_prof\nanswer = await ready\nawait asyncio.sleep(0, answer)")

    assert "text/html" in report and value["text/plain"] == '"it\'s 41"'
    assert run("answer") == [value]
    assert run("%%compile_prof\nawait asyncio.sleep(0)\n1 / 0", raises="ZeroDivisionError")


def test_a_cell_that_waits_is_no_idle_server(run, tmp_path):
    run("import paddle, socket, threading; kernels = socket.create_server(('127.0.0.1', 0))")
    run("profiler.enable('out')")
    run("threading.Event().wait(4)")
    run("profiler.disable()")

    assert "waits for a lock" in report(tmp_path)["findings"][0]["title"]
