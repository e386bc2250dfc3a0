"""Runs the job so that signals, streams and the exit status are as if the shell had started it."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import os
import resource
import signal
import subprocess
from typing import Counter, Mapping, Sequence

from paddle_compile_hooks.shared.records import Exit
from profiler import streams
from profiler.cli import signals
from profiler.cli.job_control import JobControl
from profiler.cli.signal_monitor import SignalMonitor

TICK_SECONDS = 0.1
_PR_SET_PDEATHSIG = 1


def run(command: Sequence[str], environment: Mapping[str, str], gives_streams: bool) -> Exit:
    """Starts the job, and stands in for it until it has ended.

    With `gives_streams`, the command keeps only standard error, and that only while the job does.
    """
    with contextlib.ExitStack() as stack:
        queue = stack.enter_context(signals.held())
        control = stack.enter_context(contextlib.closing(JobControl()))
        monitor = stack.enter_context(contextlib.closing(SignalMonitor(command)))

        def prepare() -> None:
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
            monitor.watch(os.getpid())
            control.place_job()
            signals.restore_inherited()

        job = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare)
        control.job = job.pid
        relay, pipes = _Relay(control, monitor), streams.SharedPipes(job.pid)
        if gives_streams:
            streams.close_inherited()
        while job.poll() is None:
            control.follow(monitor.stopped_for_job)
            relay.pass_on(queue.wait(TICK_SECONDS, ignored=(job.pid, monitor.pid)))
            if gives_streams and pipes.are_dropped():
                streams.redirect(streams.STANDARD_ERROR, streams.log_of(job.pid))
        return Exit(job.pid, job.returncode)


def exit_like(status: int) -> int:
    """Dies of the signal that the job died of: a shell or scheduler can tell the difference."""
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the job's core dump is the one to keep
        with signals.by_default(-status):
            os.kill(os.getpid(), -status)
    return status


class _Relay:
    """Sends on each signal that a bare job would have received, and this one has not."""

    def __init__(self, control: JobControl, monitor: SignalMonitor) -> None:
        self._control = control
        self._monitor = monitor
        self._to_group: Counter[int] = collections.Counter()
        self._to_all: Counter[int] = collections.Counter()

    def pass_on(self, numbers: list[int]) -> None:
        if not numbers:
            return
        to_group, to_all = self._monitor.take()
        self._to_group.update(to_group)
        self._to_all.update(to_all)
        for number in numbers:
            is_to_group, is_to_all = _take(self._to_group, number), _take(self._to_all, number)
            if is_to_group and not is_to_all:
                self._control.pass_to_group(number)
            elif not is_to_all:
                self._control.pass_to_job(number)
        # What is left belongs to signals that came just now, or else to none of ours.
        for counts in (self._to_group, self._to_all):
            for number in counts.keys() - signal.sigpending():
                del counts[number]


def _take(counts: Counter[int], number: int) -> bool:
    is_there = counts[number] > 0
    counts[number] -= is_there
    return is_there
