"""A real IPython kernel."""

import json
import os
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
watcher = NestWatcher()
while not watcher.has_seen():
    for op in ops:
        for other in ops:
            other is op, sum(range(20))  # so that a scan outlasts a probe's reading of it
"""


@pytest.fixture
def run(tmp_path):
    """Runs a cell, and gives what it displayed and the name of what it raised."""
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc", ip=str(tmp_path / "kernel"))
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel(cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(ROOT / "tests")})
    client = manager.blocking_client()
    client.start_channels()
    client.wait_for_ready(PATIENCE_SECONDS)

    def run_cell(source, raises=None):
        messages = []
        reply = client.execute_interactive(
            source, timeout=PATIENCE_SECONDS, output_hook=messages.append
        )
        assert reply["content"].get("ename") == raises, reply["content"]
        return [message["content"]["data"] for message in messages if "data" in message["content"]]

    run_cell("import profiler\nfrom sampling import NestWatcher")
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
    assert (first["culprit"]["file"], first["culprit"]["line"]) == ("Cell In[5]", 3)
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
