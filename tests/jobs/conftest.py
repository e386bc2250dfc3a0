"""Real jobs, each in a process of its own."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest

from support import COMMAND, PATIENCE_SECONDS, ROOT

PRELUDE = """
import os, signal, sys, time
from paddle_compile_hooks.runtime.system import process_age
from sampling import CaptureWatcher
from static_graph import CPU, ops, static

def build(length=613):
    x = static.data("x", [1])
    for _ in range(length):
        x = ops.tanh(x)
    return x

def stall(then=lambda: None, until=lambda: True, seconds=0.6, **enough):
    "Scans the graph once for each op, and is cut short when the capture holds enough of that."
    every, watcher = list(static.default_main_program().global_block().ops), CaptureWatcher()
    seconds = max(seconds, process_age())  # so that no earlier import or collection outranks it
    for op in every:
        if watcher.has_seen(seconds, ops=len(every), **enough) and until():
            return then()
        for other in every:
            other is op
            due = time.monotonic() + seconds / 20 / len(every)
            while time.monotonic() < due:
                pass
    raise AssertionError("the profiler has missed the stall")

def crawl():
    "Walks the graph so slowly that the test ends first."
    for op in list(static.default_main_program().global_block().ops):
        time.sleep(0.3)
"""


# A script that profiles itself, with no Paddle, until its capture has samples.
SAMPLED = """
import os, profiler
from sampling import CaptureWatcher
profiler.enable("out")
with profiler.phase("working"):
    watcher = CaptureWatcher()
    while not watcher.has_seen(probes=0):
        pass
"""


def heed_the_terminal():
    """A test run in the background or under nohup ignores these, and would hand that on."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        signal.signal(number, signal.SIG_DFL)


class Jobs:
    SAMPLED = SAMPLED

    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "out"
        path = os.pathsep.join(str(ROOT / name) for name in ("examples", "tests"))
        self.environment = {**os.environ, "PYTHONPATH": path}
        self.started = []

    def script(self, source, name="job.py", prelude=True):
        text = (PRELUDE if prelude else "") + textwrap.dedent(source)
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def start(self, *command, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.folder, "env": self.environment, **pipes, **options}
        options["preexec_fn"] = heed_the_terminal
        command = [str(word) for word in command]
        process = subprocess.Popen(command, encoding="utf-8", start_new_session=True, **options)
        self.started.append(process)
        return process

    def finish(self, process, text=""):
        stdout, stderr = process.communicate(text, timeout=PATIENCE_SECONDS)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def start_tool(self, *arguments, **options):
        return self.start(COMMAND, *arguments, **options)

    def tool(self, *arguments, text="", **options):
        return self.finish(self.start_tool(*arguments, **options), text)

    def profile(self, *arguments, **options):
        return self.tool("-o", self.out, *arguments, **options)

    def python(self, *arguments, text=""):
        return self.finish(self.start(sys.executable, *arguments), text)

    def report(self):
        return json.loads((self.out / "report.json").read_text())

    def culprits(self):
        return [finding["culprit"]["function"] for finding in self.report()["findings"]]

    @staticmethod
    def wait_for(stream, text):
        """All that was read, up to the first line that holds the text."""
        read = []
        for line in stream:
            read.append(line)
            if text in line:
                return "".join(read)
        raise AssertionError(f"{text!r} never came: {''.join(read)}")


@pytest.fixture
def jobs(tmp_path):
    jobs = Jobs(tmp_path)
    yield jobs
    for process in jobs.started:
        process.kill()
        process.wait()
