"""The slow watch: notices that the job makes no progress, and then glances at its stack.

It reads only what the job writes anyway and what the kernel counts, so a step pays nothing for it.
"""

from __future__ import annotations

from paddle_compile_hooks.runtime.system import clock
from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.origins import TOOL
from profiler.sidecar.follower import Follower
from profiler.sidecar.pyspy import RawSample, glance
from profiler.sidecar.waits import Sleeps, Threads
from profiler.sidecar.writer import Writer
from profiler.system import Process

SECOND = 10**9
LOOK_INTERVAL = SECOND // 4
PATIENCE = SECOND  # with no progress before the first glance, or else so many steps' time:
PATIENCE_STEPS = 3
DYING = 3 * SECOND  # a job that is ended wakes first, which does not end its standstill
# Glances get rarer as they add up, so that a server that idles for days leaves a small capture.
GLANCE_SLOWDOWN, LONGEST_GLANCE_INTERVAL = 0.01, 60 * SECOND

# A thread that runs for longer between two looks does work, and does not just poll. Where steps
# are no longer counted, the limit is less than any step takes.
POLLING, UNCOUNTED_POLLING, WOKEN_BY_READS = 2_000_000, 150_000, 25_000_000
# Its other threads do work if they use more of a core. The kernel counts that in coarse ticks.
IDLE_CPU_SHARE, CPU_TICKS_SECONDS = 0.02, 0.025


class Standstills:
    """Records the times in which neither the job's thread nor any other does work."""

    def __init__(self, process: Process, job: Follower, emit: records.Emit) -> None:
        self.since = clock()  # when work was last seen
        self._process, self._job, self._emit = process, job, emit
        self._ran = 0
        self._cpu_seconds = 0.0
        self._recorded: records.Standstill | None = None
        self._ended: records.Standstill | None = None  # its end is not yet on record

    def look(self, now: int, polling: int) -> None:
        if self._ended and now - (self._ended.end or 0) > DYING:
            self.confirm_end()
        ran, self._ran = self._ran, self._process.nanoseconds_run(self._job.task)
        used = self._process.cpu_seconds() - self._cpu_seconds
        idle_use = CPU_TICKS_SECONDS + IDLE_CPU_SHARE * (now - self.since) / SECOND
        if not self._ran or abs(self._ran - ran) > polling or used > idle_use:
            self.end(now)

    def record(self, now: int, is_only_thread: bool) -> None:
        """Puts a standstill on record once it has lasted, unless a child works for the job."""
        if now - self.since < PATIENCE:
            return
        children = list(filter(Process.is_alive, self._process.children()))
        if any(child.is_working() for child in children):
            self.end(now)
            return
        standstill = records.Standstill(self.since, None, is_only_thread and not children)
        if standstill != self._recorded:
            self.confirm_end()
            self._recorded = standstill
            self._emit(standstill)

    def overlook_work(self) -> None:
        """Does not count what the thread has done since the last look."""
        ran, self._ran = self._ran, self._process.nanoseconds_run(self._job.task)
        self._cpu_seconds += (self._ran - ran) / SECOND

    def end(self, now: int) -> None:
        if self._recorded is not None:
            self._ended = self._recorded._replace(end=now)
        self.since, self._cpu_seconds, self._recorded = now, self._process.cpu_seconds(), None

    def confirm_end(self) -> None:
        if self._ended is not None:
            self._emit(self._ended)
        self._ended = None


class SlowWatch:
    """Samples the job whenever the sampler rests and no step, prediction or op comes."""

    def __init__(
        self, process: Process, job: Follower, writer: Writer, sleeps: Sleeps, reads_wake_job: bool
    ) -> None:
        self._process, self._job, self._writer, self._sleeps = process, job, writer, sleeps
        self._reads_wake_job = reads_wake_job  # as under Wine
        self._standstills = Standstills(process, job, writer.emit)
        self._threads = Threads(process, job, writer)
        self._counts: list[records.Record] = []
        self._watched = 0  # the time that all glances stand for
        self._next_look = self._next_glance = 0
        self._progress_at = self._sampled_until = clock()

    @property
    def still_seconds(self) -> float:
        return (clock() - self._standstills.since) / SECOND

    def update(self, is_sampled: bool) -> None:
        """`is_sampled` says that the sampler is at work, so that no glance is needed."""
        now = clock()
        if is_sampled:
            self._sampled_until = now
        if now < self._next_look:
            return
        self._next_look = now + LOOK_INTERVAL
        if self._has_progressed() or self._job.is_paused:
            self._progress_at = self._sampled_until = now
            self._standstills.end(now)
            self._standstills.confirm_end()
        steps = next((each for each in self._counts if isinstance(each, records.Steps)), None)
        is_counted = steps.is_counting if steps else self._job.has_result or bool(self._counts)
        polling = POLLING if is_counted or is_sampled else UNCOUNTED_POLLING
        # Our other reads then add up too, and show as a whole tick now and then.
        self._standstills.look(now, WOKEN_BY_READS if self._reads_wake_job else polling)
        if not is_counted:  # any work may be a step
            self._progress_at = self._standstills.since
            self._sampled_until = max(self._sampled_until, self._progress_at)
        patience = max(PATIENCE, PATIENCE_STEPS * ((steps.median or 0) if steps else 0))
        if now - self._progress_at < patience:
            if not is_sampled:
                self._sleeps.close()
        elif is_sampled:
            self._standstills.record(now, is_only_thread=False)
        elif now >= self._next_glance:
            self._glance()

    def _has_progressed(self) -> bool:
        counts, self._counts = self._counts, self._job.counts()
        return counts != self._counts or self._job.changed_at * SECOND > self._progress_at

    def close(self) -> None:
        """Takes back a standstill that the job has left in its last moment."""
        if self._has_progressed():
            self._standstills.end(clock())
            self._standstills.confirm_end()

    def _glance(self) -> None:
        """Takes one sample of each thread. It stands for the time since the sample before."""
        self._sleeps.look(self._job.task)
        self._threads.look()
        start, now = self._sampled_until, clock()
        samples = [RawSample(start, now, *thread) for thread in glance(self._process.pid)]
        if self._reads_wake_job:
            self._standstills.overlook_work()
        interval = LOOK_INTERVAL / 2 + GLANCE_SLOWDOWN * self._watched
        self._next_glance = now + int(min(interval, LONGEST_GLANCE_INTERVAL))
        self._watched += now - start
        self._sampled_until = now
        own = [part for sample in samples for part in self._job.of_builder(sample)]
        if own:
            self._writer.add_samples(own)
            self._threads.add(samples, watched={sample.thread for sample in own})
            roots = [self._job.origins.place(sample.stack[0][0]) for sample in samples]
            threads = sum(root.origin != TOOL for root in roots)  # one of ours writes the capture
            self._standstills.record(now, is_only_thread=threads == 1)
