"""A signal does to the job what it does to a bare one, whoever sends it and to whom."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from profiler.system import Process
from support import COMMAND, PATIENCE_SECONDS, wait_until

CATCHABLE = sorted(
    {*range(1, 32), *range(signal.SIGRTMIN, signal.SIGRTMAX + 1)} - {signal.SIGKILL, signal.SIGSTOP}
)
LAST = signal.SIGRTMAX  # it is delivered after all that were sent before it

COUNTER = """
import os, signal, sys
if "leave" in sys.argv and os.getpgrp() != os.getpid():
    os.setpgrp()
every = {*range(1, 32), *range(signal.SIGRTMIN, signal.SIGRTMAX + 1)}
signal.pthread_sigmask(signal.SIG_BLOCK, every)
print(os.getpid(), flush=True)
while True:
    print(signal.sigwaitinfo(every).si_signo, flush=True)
"""

WITH_A_WORKER = """
import os, subprocess, sys
worker = subprocess.Popen(["sleep", "600"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(os.getpid(), worker.pid, flush=True)
input()
worker.kill()
"""

both_ways = pytest.mark.parametrize("tool", [[], [COMMAND]], ids=["bare", "profiled"])


def start(jobs, tool, source, *arguments, **options):
    script = jobs.script(source, prelude=False)
    process = jobs.start(*tool, sys.executable, script, *arguments, **options)
    return (process, *map(int, process.stdout.readline().split()))


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


def family_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(each for child in children for each in family_of(int(child)))]


def received(process, count):
    """The next signals, and any others that come before one more that is sent to the pid."""
    numbers = [int(process.stdout.readline()) for _ in range(count)]
    os.kill(process.pid, LAST)
    return sorted([*numbers, *iter(lambda: int(process.stdout.readline()), LAST)])


@both_ways
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(jobs, tool, send):
    process, _ = start(jobs, tool, COUNTER)
    # A real-time signal is queued as often as it is sent. SIGCONT cancels those that stop.
    most = sorted([*{*CATCHABLE} - {signal.SIGCONT, LAST}, *[signal.SIGRTMIN] * 3])

    for numbers in most, [signal.SIGCONT]:
        for number in numbers:
            send(process.pid, number)
        assert received(process, len(numbers)) == numbers


@pytest.mark.parametrize("text", ["", "job.py", f"{COMMAND}\0"], ids=["all", "job", "command"])
def test_a_signal_to_each_process_of_a_name_arrives_once(jobs, text):
    process, job = start(jobs, [COMMAND], COUNTER)
    os.kill(process.pid, signal.SIGUSR1)
    assert received(process, 1) == [signal.SIGUSR1]
    named = [p for p in family_of(process.pid) if text in Path(f"/proc/{p}/cmdline").read_text()]

    assert (job in named) == (COMMAND not in text)
    for pid in reversed(named):
        os.kill(pid, signal.SIGRTMIN)
    assert received(process, 1) == [signal.SIGRTMIN]


@both_ways
def test_a_job_that_has_left_its_callers_group_gets_only_its_own_signals(jobs, tool):
    caller = ["sh", "-c", 'trap "" USR1; "$@" & echo $! >pid; wait', "sh", *tool]
    process, _ = start(jobs, caller, COUNTER, "leave")
    wait_until(lambda: (jobs.folder / "pid").exists() and (jobs.folder / "pid").read_text())
    started = int((jobs.folder / "pid").read_text())

    try:
        os.killpg(process.pid, signal.SIGUSR1)
        os.kill(started, signal.SIGUSR2)
        assert int(process.stdout.readline()) == signal.SIGUSR2
    finally:
        os.kill(started, signal.SIGKILL)


@pytest.mark.parametrize("number", [signal.SIGALRM, signal.SIGXCPU, signal.SIGRTMIN + 1])
def test_a_signal_with_no_handler_gives_the_same_status(jobs, number):
    process, _ = start(jobs, [COMMAND], "import os; print(os.getpid(), flush=True); input()")
    os.kill(process.pid, number)

    assert process.wait() == -number
    assert "nothing was profiled" in process.stderr.read()  # the command lived to report


@both_ways
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_signals_that_cannot_be_caught(jobs, tool, send):
    process, job, worker = start(jobs, tool, WITH_A_WORKER)
    reached = [job, worker] if send is os.killpg else [job]

    send(process.pid, signal.SIGSTOP)
    wait_until(lambda: all(map(is_stopped, reached)))
    send(process.pid, signal.SIGCONT)
    wait_until(lambda: not any(map(is_stopped, reached)))
    doomed = [Process(pid) for pid in family_of(process.pid) if pid != worker or pid in reached]
    send(process.pid, signal.SIGKILL)
    wait_until(lambda: not any(map(Process.is_alive, doomed)))

    if worker not in reached:
        assert Process(worker).is_alive()
        os.kill(worker, signal.SIGKILL)


@both_ways
def test_a_job_that_is_stopped_and_continued_by_its_own_pid(jobs, tool):
    process, job, _ = start(jobs, tool, WITH_A_WORKER)

    os.kill(job, signal.SIGSTOP)
    wait_until(lambda: is_stopped(process.pid))
    os.kill(job, signal.SIGCONT)
    assert jobs.finish(process, "\n").returncode == 0


def test_the_job_inherits_what_a_bare_one_does(jobs):
    caller = """
        import os, signal, sys
        for number in signal.SIGHUP, signal.SIGCHLD, signal.SIGTSTP:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
        os.execv(sys.argv[1], sys.argv[1:])
    """
    probe = """
        import os, sys
        print([line for line in open("/proc/self/status") if line[:6] in ("SigBlk", "SigIgn")])
        print(os.getpid() == os.getpgrp() == os.getsid(0), sorted(os.listdir("/proc/self/fd")))
        sys.exit(5)
    """
    caller, probe = jobs.script(caller, "caller.py", False), jobs.script(probe, prelude=False)
    bare, profiled = (jobs.python(caller, *tool, sys.executable, probe) for tool in ([], [COMMAND]))

    assert (profiled.returncode, profiled.stdout) == (5, bare.stdout)


def test_our_thread_takes_no_signal_that_the_script_waits_for(jobs):
    script = """
        import os, signal, profiler
        profiler.enable("out", quiet=True)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)
        print(signal.sigwait([signal.SIGTERM]) == signal.SIGTERM)
    """
    done = jobs.python(jobs.script(script, prelude=False))

    assert (done.returncode, done.stdout) == (0, "True\n")


@pytest.fixture
def as_first_process(jobs):
    """Runs a shell's line under a command that has pid 1, as it does in a container."""
    container = "unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"
    if subprocess.run([*container, "true"]).returncode:
        pytest.skip("this system allows no namespace of pids")
    return lambda line: jobs.finish(jobs.start(*container, COMMAND, "sh", "-c", line))


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL, signal.SIGTERM, LAST])
def test_a_containers_status_names_the_signal(as_first_process, number):
    done = as_first_process(f"echo $PPID; kill -{int(number)} $$")

    assert (done.stdout, done.returncode) == ("1\n", 128 + number)


def test_a_command_that_survives_its_own_signal_names_it(jobs):
    """The same, for a system that allows no namespace."""
    source = "import os; os.kill = print; from profiler import system; exit(system.exit_like(-11))"

    assert jobs.python("-c", source).returncode == 139


def test_in_a_container_an_orphan_that_ends_is_gone(as_first_process):
    """A shell would have waited for it, had that been the first process."""
    looks = int(PATIENCE_SECONDS / 0.1)
    done = as_first_process(
        "orphan=$(sh -c 'sleep 0.2 >/dev/null & echo $!')\n"
        f"for _ in $(seq {looks}); do kill -0 $orphan || exit 7; sleep 0.1; done"
    )

    assert done.returncode == 7
