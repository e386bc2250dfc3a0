"""How the job ended, from its processes' last records and the status that the command saw."""

from __future__ import annotations

import signal
from typing import Sequence

from paddle_compile_hooks.shared import records
from profiler.analysis.model import Ending
from profiler.capture.model import Process

# As Linux numbers them, since a capture may be read elsewhere.
_CRASHES = {4: "SIGILL", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 11: "SIGSEGV"}
_KILLS = {1: "SIGHUP", 3: "SIGQUIT", 9: "SIGKILL", 15: "SIGTERM"}
_SHELLS_SIGNALS = 128  # a shell adds this to the signal that ended its command


def ending_of(processes: Sequence[Process]) -> Ending:
    """Returns the worst of the endings, and of two alike the one that has a cause."""
    leading = [process for process in processes if not process.is_helper] or processes
    return max(
        map(_ending, leading), key=lambda each: (records.ENDINGS.index(each.kind), bool(each.cause))
    )


def _ending(process: Process) -> Ending:
    if process.attached:
        return Ending(records.RUNNING)
    ended = process.exit
    # A script that handles a signal often exits as a shell would after it.
    names_a_signal = ended and ended.pid == process.pid and ended.status > _SHELLS_SIGNALS
    if process.complete and process.ending != records.FINISHED and not names_a_signal:
        return Ending(
            process.ending, None if process.ending == records.INTERRUPTED else process.error
        )
    if ended is not None and (ended.status or ended.pid == process.pid):
        return _from_status(ended.status)
    if ended is not None and process.is_helper:  # a server in good order ends its workers
        return Ending(records.FINISHED)
    return Ending(process.ending)


def _from_status(status: int) -> Ending:
    number = -status if status < 0 else status - _SHELLS_SIGNALS
    if number == signal.SIGINT:
        return Ending(records.INTERRUPTED)
    if number in _CRASHES:
        return Ending(records.FAILED, _CRASHES[number])
    if number in _KILLS or status < 0:
        return Ending(records.KILLED, _KILLS.get(number, f"signal {number}"))
    return Ending(records.FAILED, f"exit status {status}") if status else Ending(records.FINISHED)
