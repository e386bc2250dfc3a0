"""Gives the job the command's place in the shell's job control.

A shell makes the command the leader of a process group, where a bare job would be that itself. So
the job gets a group of its own, and the command keeps the two groups in step: it hands over the
terminal, passes on what is sent to its group, and stops when the job does.
"""

from __future__ import annotations

import contextlib
import os
import signal
from typing import Callable, ContextManager

from profiler.cli import signals
from profiler.streams import is_pipe

_NEEDS_TERMINAL = (signal.SIGTTIN, signal.SIGTTOU)


class JobControl:
    def __init__(self) -> None:
        self.job = 0  # its pid, once it has one
        self._command = os.getpid()
        self._leads = os.getpgrp() == self._command
        self._terminal: int | None = None
        with contextlib.suppress(OSError):
            self._terminal = os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK)
        # The rest of a pipeline is in our group, and only one group can have the terminal.
        self._shares_terminal = self._terminal is not None and any(map(is_pipe, (1, 2)))

    def place_job(self) -> None:
        """Runs in the job's process, before its program does."""
        if not self._leads or self._shares_terminal:
            return
        if self._terminal is None and os.getsid(0) == self._command:
            os.setsid()
        else:
            os.setpgrp()
            self._move_terminal(self._command, os.getpid())

    def follow(self, stopped_for_job: Callable[[], ContextManager[None]]) -> None:
        """Catches up with what the job, or the shell, has done since the last call."""
        self._offer_terminal()
        number = self._stop_signal()
        if number is None or signal.SIGCONT in signal.sigpending():
            return
        if number in _NEEDS_TERMINAL and self._is_apart():
            self._move_terminal(self._command, self.job)
            if self._foreground() == self.job:
                os.killpg(self.job, signal.SIGCONT)
                return
        stops_group = self._is_apart() and number != signal.SIGSTOP
        with stopped_for_job(), signals.by_default(number):
            os.kill(0 if stops_group else self._command, number)
        if stops_group and signal.SIGCONT not in signal.sigpending():
            # With no shell to continue it, a group is not stopped. Nor would a bare job be.
            self.pass_to_group(signal.SIGCONT)

    def pass_to_job(self, number: int) -> None:
        self._offer_terminal()
        with contextlib.suppress(PermissionError):
            os.kill(self.job, number)

    def pass_to_group(self, number: int) -> None:
        """Passes on a signal that our group was sent, if the job has a group in place of ours."""
        if not self._is_apart():
            return
        self._offer_terminal()
        if number in _NEEDS_TERMINAL and self._foreground() == self.job:  # a pager needs it
            self._move_terminal(self.job, self._command)
            os.killpg(self._command, signal.SIGCONT)
        else:
            with contextlib.suppress(PermissionError):
                os.killpg(self.job, number)

    def close(self) -> None:
        if self._leads:
            self._move_terminal(self.job, self._command)
        if self._terminal is not None:
            os.close(self._terminal)

    def _is_apart(self) -> bool:
        """Whether the job leads a group, and a bare job would be in ours."""
        return self._leads and os.getpgid(self.job) == self.job

    def _offer_terminal(self) -> None:
        """`fg` gives it to our group, and sends no signal if that was running."""
        if self._is_apart() and not self._shares_terminal:
            self._move_terminal(self._command, self.job)

    def _move_terminal(self, holder: int, receiver: int) -> None:
        if self._terminal is not None and self._foreground() == holder:
            with contextlib.suppress(OSError):
                os.tcsetpgrp(self._terminal, receiver)

    def _foreground(self) -> int | None:
        with contextlib.suppress(OSError):  # it has hung up
            return None if self._terminal is None else os.tcgetpgrp(self._terminal)
        return None

    def _stop_signal(self) -> int | None:
        """The signal that has stopped the job, for as long as it is stopped."""
        with contextlib.suppress(ChildProcessError):  # it has just ended
            stop = os.waitid(os.P_PID, self.job, os.WSTOPPED | os.WNOHANG | os.WNOWAIT)
            return None if stop is None else stop.si_status
        return None
