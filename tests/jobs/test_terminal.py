"""At an interactive shell on a real terminal, the job behaves as a bare one does."""

import contextlib
import os
import re
import select
import signal
import subprocess
import sys

import pytest

from support import COMMAND, PATIENCE_SECONDS

pytestmark = pytest.mark.parametrize("tool", ["", COMMAND], ids=["bare", "profiled"])

PROBE = """
import os, select, signal, sys

def say(*words):
    os.write(1, f"<{' '.join(map(str, words))}>\\n".encode())

for number in signal.SIGINT, signal.SIGQUIT:
    signal.signal(number, lambda number, frame: say(signal.Signals(number).name))
exec(sys.argv[1])
say("ready")
while True:
    if select.select([0], [], [], 0.05)[0]:  # a signal may come just before a wait
        exec(os.read(0, 1000))
"""


class Terminal:
    """A terminal and the first process of its session."""

    def __init__(self, jobs, *command):
        self._screen, line = os.openpty()
        self._unread = ""
        opening = f'exec "$@" <>{os.ttyname(line)} >&0 2>&0'  # makes it the controlling terminal
        environment = {**jobs.environment, "TERM": "dumb", "HISTFILE": ""}
        self.process = jobs.start("bash", "-c", opening, "bash", *command, env=environment)
        self._line = line

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def expect(self, pattern):
        """All that was shown up to the pattern."""
        while not re.search(pattern, self._unread):
            assert select.select([self._screen], [], [], PATIENCE_SECONDS)[0], self._unread
            self._unread += os.read(self._screen, 4096).decode()
        end = re.search(pattern, self._unread).end()
        shown, self._unread = self._unread[:end], self._unread[end:]
        return shown

    def said(self):
        """The next thing that the probe says, or the prompt."""
        return re.search(r"<([\w ]+)>$", self.expect(r"<[\w ]+>"))[1]

    def ask(self, keys):
        self.type(keys)
        return self.said()

    def hang_up(self):
        os.close(self._line)
        os.close(self._screen)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(PATIENCE_SECONDS)


@pytest.fixture
def probe(jobs, tool):
    return f"{tool} {sys.executable} {jobs.script(PROBE, prelude=False)}"


@pytest.fixture
def shell(jobs):
    bash = ["bash", "--norc", "--noediting", "-ibo", "pipefail"]
    terminal = Terminal(jobs, "env", "PS1=<prompt>", *bash)
    assert terminal.said() == "prompt"
    yield terminal
    terminal.hang_up()


@pytest.mark.parametrize("pipeline", ["", "| (trap '' INT QUIT; cat)"], ids=["alone", "piped"])
@pytest.mark.parametrize("start", ["pass", "os.setpgrp()"])
def test_the_keys_of_the_terminal(shell, probe, start, pipeline):
    assert shell.ask(f"{probe} '{start}' {pipeline}\n") == "ready"

    for _ in range(2):  # before the job has read the terminal, and after `fg`
        assert shell.ask("\x03") == "SIGINT"
        assert shell.ask("say('read')\n") == "read"
        assert shell.ask("\x1c") == "SIGQUIT"
        assert shell.ask("say(os.tcgetpgrp(0) == os.getpgrp())\n") == "True"
        assert shell.ask("\x1a") == "prompt"
        assert shell.ask("fg\nsay('back')\n") == "back"
    assert shell.ask("sys.exit(5)\n") == "prompt"
    assert shell.ask('echo "<$?>"\n') == "5"


def test_the_job_leads_its_group(shell, probe):
    assert shell.ask(f"{probe} pass\n") == "ready"

    assert shell.ask("os.killpg(os.getpid(), signal.SIGINT)\n") == "SIGINT"
    shell.type("os.setsid()\n")
    shell.expect("PermissionError")


def test_a_job_that_handles_ctrl_z_goes_on(shell, probe):
    assert shell.ask(f"{probe} 'signal.signal(20, lambda *_: say(20))'\n") == "ready"

    assert shell.ask("\x1a") == str(int(signal.SIGTSTP))
    assert shell.ask("say('on')\n") == "on"


def test_a_job_in_the_background_stops_to_read(shell, probe):
    shell.type(f"{probe} 'os.setpgrp(); say(input())' &\n")
    shell.expect("Stopped")

    shell.type("jobs -l\n")
    shell.expect(r"tty input[^<]*<prompt>")
    assert shell.ask("fg\ntyped\n") == "typed"
    assert shell.said() == "ready"
    assert shell.ask("\x03") == "SIGINT"


def test_a_pager_after_the_job_gets_the_terminal_back(shell, probe):
    pager = "(read line; read key </dev/tty; echo $line; echo $key | tr '()' '\\74\\76')"
    shell.type(f"{probe} 'os.setpgrp(); say(input()); signal.pause()' | {pager}\n")

    assert shell.ask("first\n(second)\n") == "first"
    assert shell.said() == "second"


def test_with_no_shell_ctrl_z_does_nothing(jobs, probe):
    terminal = Terminal(jobs, *probe.split(), "pass")
    assert terminal.said() == "ready"

    assert terminal.ask("\x03") == "SIGINT"
    assert terminal.ask("\x1asay('on')\n") == "on"
    terminal.hang_up()
    assert terminal.process.returncode == -signal.SIGHUP
