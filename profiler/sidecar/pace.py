"""How often the sidecar samples the job and looks at it, so that the job pays little for that."""

from __future__ import annotations

import contextlib
import functools
import time
import timeit

from paddle_compile_hooks.runtime.system import now_seconds
from profiler.sidecar.follower import Follower
from profiler.sidecar.pyspy import FULL_RATE
from profiler.system import Process

TICK_SECONDS, IDLE_TICK_SECONDS = 0.015, 0.05
FLUSH_SECONDS, SLOW_FLUSH_SECONDS = 0.2, 0.8
# A first call's stages come in a row, and py-spy takes a while to start. So sampling lingers after
# compiling, but not after the first step, which most jobs follow with steps alone.
LINGER_SECONDS = 0.5
FIRST_STEPS_SECONDS = 2  # what can wait does, since work beside so few steps shows in their time
UNPROBED_SECONDS = 0.1  # of building; the first probe reads much source, which is no use so soon
FULL_RATE_SECONDS = 120  # then the rate falls, so that a stall of hours leaves a small capture
LOWEST_RATE = 2
# A sample takes hundreds of reads of the job's memory. Where one takes longer than this, as under
# Wine, it also stops the job, so the rate falls in proportion.
QUICK_READ_SECONDS = 10e-6
# A look at each of a job's thousands of threads takes a core from them, so a rest follows it.
# One costly look alone, as at the job's ports, needs none.
REST_RATIO, LONGEST_REST_SECONDS = 9, 0.5


class Pace:
    """Counts the time that has been watched, and sets the rates by it."""

    def __init__(self, process: Process, job: Follower) -> None:
        self._job = job
        self.full_rate = _affordable_rate(process, job)
        self.has_slow_reads = self.full_rate < FULL_RATE
        self.building_seconds = self.starting_seconds = self._look_seconds = 0.0

    @property
    def is_compiling(self) -> bool:
        """Whether the job compiles, or did so just now and may go on."""
        is_recent = now_seconds() - self._job.changed_at < LINGER_SECONDS
        return self._job.building or (is_recent and not self._job.only_steps)

    @property
    def is_in_first_steps(self) -> bool:
        return self._job.only_steps and now_seconds() - self._job.changed_at < FIRST_STEPS_SECONDS

    @property
    def is_worth_probing(self) -> bool:
        return self._job.building and self.building_seconds > UNPROBED_SECONDS

    @property
    def rate(self) -> int:
        """How many samples to take in a second."""
        rate, seconds = float(self.full_rate), self.building_seconds
        if not self.is_compiling:  # imports have the deepest stacks, so slow reads cost them most
            rate, seconds = rate**2 / FULL_RATE, max(seconds, self.starting_seconds)
        return max(int(rate / max(seconds / FULL_RATE_SECONDS, 1)), LOWEST_RATE)

    @property
    def flush_seconds(self) -> float:
        return FLUSH_SECONDS if self.rate == FULL_RATE else SLOW_FLUSH_SECONDS

    def rest(self, began: float, is_watching: bool, look_seconds: float) -> None:
        """Ends the tick that `began` then, and has used `look_seconds` of CPU time on the waits."""
        before, self._look_seconds = self._look_seconds, look_seconds
        earned = min(REST_RATIO * min(before, look_seconds), LONGEST_REST_SECONDS)
        tick = TICK_SECONDS if is_watching else IDLE_TICK_SECONDS
        time.sleep(max(tick, 0.5 / self.full_rate, earned))
        if self._job.building:
            self.building_seconds += now_seconds() - began
        elif is_watching:
            self.starting_seconds += now_seconds() - began


def _affordable_rate(process: Process, job: Follower) -> int:
    with contextlib.suppress(OSError):
        read = functools.partial(process.read_memory, job.thread_state, 8)
        times = sorted(timeit.repeat(read, number=1, repeat=50))
        seconds = max(times[len(times) // 2], QUICK_READ_SECONDS)
        return max(round(FULL_RATE * QUICK_READ_SECONDS / seconds), LOWEST_RATE)
    return FULL_RATE
