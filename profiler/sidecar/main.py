"""The sidecar's loop: samples the job while it starts or builds, and speaks when the job cannot."""

from __future__ import annotations

import contextlib
import os
import platform
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from paddle_compile_hooks.record.sidecar_launcher import READY, WATCH_FILE, answer
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.system import clock, now_seconds
from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.options import Options
from profiler import reports, system
from profiler.analysis.stacks import activities
from profiler.capture.liveness import HEARTBEAT_SECONDS
from profiler.failures.statuses import WINDOWS_CTRL_C
from profiler.sidecar.follower import Follower
from profiler.sidecar.loops import LoopReader, UnsupportedInterpreter, check_interpreter
from profiler.sidecar.native import NativeWatch
from profiler.sidecar.notice import Notice
from profiler.sidecar.pace import TICK_SECONDS, Pace
from profiler.sidecar.progress import SlowWatch
from profiler.sidecar.prover import Prover
from profiler.sidecar.pyspy import PySpy, RawSample, SamplerFailed
from profiler.sidecar.waits import Children, Sleeps, Threads
from profiler.sidecar.writer import Writer

if TYPE_CHECKING:
    import multiprocessing

# A start is sampled until the first step. A dynamic job that only predicts never takes one.
LONGEST_START_SECONDS = 1800
AFTER_A_MODEL_CALL_SECONDS = 20
STEADY_SECONDS = 5
HANG_SECONDS = 15  # of standstill, before the job is analysed for a hang; it doubles each time


def main(arguments: list[str]) -> int:
    folder, options, *numbers = arguments
    with faults.contained("the sidecar process"):
        Sidecar(Path(folder), Options.loads(options), *map(int, numbers)).run()
    return 0


class Sidecar:
    """Watches one job, which may await our answer, and may hand over its `memory`."""

    def __init__(
        self, folder: Path, options: Options, pid: int, is_awaited: int, memory: int = -1
    ) -> None:
        self._folder = folder
        self._options = options
        self._process = process = system.Process(pid, memory)
        self._is_awaited = bool(is_awaited)
        self._is_job_doomed = False
        self._is_attaching = True
        self._exit_file = folder / records.EXIT_FILE
        self._pipes = system.SharedPipes(process)
        self._reporter: multiprocessing.Process | None = None
        self._job = Follower(folder)
        self._job.catch_up()
        with contextlib.suppress(OSError):
            os.chdir(self._job.origins.cwd)  # before Python 3.9, a script's file name is relative
        self._writer = Writer(folder, self._job.origins)
        self._notice = None if options.quiet else Notice(self._job, process)
        self._spy = PySpy(pid, options.native) if options.sampler == "py-spy" else None
        self._prover = Prover(folder, self._job, self._writer.emit)
        self._loops = self._loop_reader()
        self._pace = pace = Pace(process, self._job)
        self._native = NativeWatch(process, self._job, self._writer)
        self._sleeps = Sleeps(process, self._writer.emit)
        self._cells = 0
        self._slow_watch = SlowWatch(
            process, self._job, self._writer, self._sleeps, reads_wake_job=pace.has_slow_reads
        )
        self._hang_seconds = HANG_SECONDS
        self._threads = Threads(process, self._job, self._writer)
        self._children = Children(process, self._writer, pace.full_rate // 5 if self._spy else 0)
        self._start_limit: float = LONGEST_START_SECONDS
        self._reported_seconds: float | None = None
        self._next_probe = self._next_flush = self._next_heartbeat = 0.0

    def run(self) -> None:
        system.take_signals(on_closed_console=self._give_up_on_job)
        if self._spy is None:
            self._tell_job(READY)
        self._watch()
        while self._job_comes_back():
            self._watch()
        if not self._job.ended:
            self._job.remove_cells()
        if self._lacks_a_report():
            occasion = "the job has ended without a report; this is what it left"
            _write_reports(self._folder, occasion, self._is_quiet(), if_it_hangs=False)
        self._mark_as_done()

    def _watch(self) -> None:
        """Follows the job until it ends, or says that it is about to. Then writes what is left."""
        try:
            while self._job_runs() and not self._exit_file.exists():
                self._tick()
        finally:
            if self._notice is not None:
                self._notice.clear()
            self._job.catch_up()
            self._prover.close()
            self._slow_watch.close()
            self._sleeps.close()
            self._children.close()
            if self._spy is not None:
                last_samples = self._spy.finish()
                self._keep([] if self._is_attaching else last_samples)
            self._flush()
            if self._reporter is not None:  # its report is out of date, and might replace a newer
                self._reporter.terminate()
                self._reporter.join()

    def _job_runs(self) -> bool:
        return not (self._job.ended or self._is_job_doomed) and self._process.is_alive()

    def _give_up_on_job(self) -> None:
        """Its console is closed. Windows ends the job only after us, so we cannot wait for that."""
        self._is_job_doomed = True
        records.append(str(self._exit_file), [records.Exit(self._process.pid, WINDOWS_CTRL_C)])

    def _mark_as_done(self) -> None:
        for file in self._folder.glob(WATCH_FILE.format("*")):
            file.unlink()

    def _job_comes_back(self) -> bool:
        """Waits for the outcome of an `exec`. The job may wait for us meanwhile."""
        if not self._job_runs():
            return False
        self._mark_as_done()
        while self._exit_file.exists() and self._job_runs() and not self._is_replaced():
            time.sleep(TICK_SECONDS)
        if not self._job_runs() or self._is_replaced():
            return False
        (self._folder / WATCH_FILE.format(os.getpid())).touch()
        return True

    def _is_replaced(self) -> bool:
        """Whether an `exec` has taken place, after which the job's old memory reads as empty."""
        with contextlib.suppress(OSError):
            return not self._process.read_memory(self._job.thread_state, 1)
        return False

    def _lacks_a_report(self) -> bool:
        """Whether the capture has ended, and nobody else has reported that or is going to."""
        with contextlib.suppress(OSError):
            report = self._folder.parent.parent / "report.json"
            if report.stat().st_mtime >= self._exit_file.stat().st_mtime:
                return False
        if not self._folder.exists():  # a later run has moved it aside
            return False
        command = self._options.command_pid
        return not system.Process(command).is_alive() if command else not self._job.ended

    def _tick(self) -> None:
        job, pace, began = self._job, self._pace, now_seconds()
        self._catch_up()
        self._prover.update()
        is_starting = self._is_starting(began)
        is_watching = pace.is_compiling or (is_starting and not job.is_paused)
        self._sample(is_watching)
        used = time.process_time()
        self._look_at_waits(is_watching and bool(job.task))
        look_seconds = time.process_time() - used
        if system.NAME == "Linux" and not self._options.native:  # with that, py-spy takes them
            self._native.look(is_starting, self._loops)
        if pace.is_worth_probing and began >= self._next_probe:
            self._next_probe = began + 1 / pace.rate
            self._probe()
        if began >= self._next_flush:
            self._next_flush = began + pace.flush_seconds
            if is_watching:
                self._note_memory()
            self._flush(with_source=not pace.is_in_first_steps)
        if began >= self._next_heartbeat:
            self._next_heartbeat = began + HEARTBEAT_SECONDS
            os.utime(self._folder / records.SIDECAR_FILE)
        self._tell_user(began, is_starting and not self._sleeps.is_idle)
        self._pipes.close_if_dropped()
        pace.rest(began, is_watching, look_seconds)

    def _catch_up(self) -> None:
        self._job.catch_up()
        self._job.check_thread(self._process)
        known, self._cells = self._cells, self._job.cells
        if self._cells and not known:
            self._sleeps.ignore_open_ports()
        if self._loops and self._cells > known:  # it may have met a cell before its text came
            self._loops = LoopReader(self._process.read_memory)

    def _note_memory(self) -> None:
        resident, waited = self._process.resident_bytes(), self._process.nanoseconds_waited()
        if resident:
            self._writer.emit(records.Memory(clock(), resident, waited))

    def _tell_user(self, now: float, is_starting: bool) -> None:
        """Gives the live notice, and the reports once compiling is over."""
        job = self._job
        if self._notice is not None:
            has_answered = job.predicted_at is not None and not job.is_predicting
            has_called_a_model = self._start_limit < LONGEST_START_SECONDS
            is_ready = has_answered or has_called_a_model or self._sleeps.was_idle
            self._notice.update(now, is_starting and not is_ready)
        may_compile_more = job.building or (job.has_predictors and is_starting)
        is_steady = now - job.changed_at > STEADY_SECONDS and not may_compile_more
        is_reporting = self._reporter is not None and self._reporter.is_alive()
        if is_steady and not is_reporting and self._has_news():
            self._reported_seconds = self._pace.building_seconds
            self._reporter = self._report("compiling is over, and the job runs on")
        elif self._spy and not is_reporting and self._slow_watch.still_seconds > self._hang_seconds:
            self._hang_seconds *= 2
            self._reporter = self._report("the job hangs", if_it_hangs=True)

    def _is_starting(self, now: float) -> bool:
        job = self._job
        if job.has_result or self._pace.starting_seconds >= self._start_limit:
            return False
        since = now if job.predicted_at is None or job.is_predicting else job.predicted_at
        return now - since < AFTER_A_MODEL_CALL_SECONDS

    def _look_at_waits(self, is_watching: bool) -> None:
        if is_watching:
            self._sleeps.look(self._job.task)
            self._threads.look()
            self._children.update(self._sleeps.asleep_seconds)
        else:
            self._children.close()
        if self._spy is not None and self._job.task:
            self._slow_watch.update(is_sampled=is_watching or self._spy.is_running)
        elif not is_watching:
            self._sleeps.close()

    def _has_news(self) -> bool:
        """Whether a new report is due. A little compiling after each epoch calls for none."""
        reported = self._reported_seconds
        if reported is None:
            return self._job.has_built
        return self._pace.building_seconds > 2 * reported + STEADY_SECONDS

    def _sample(self, wanted: bool) -> None:
        if self._spy is None:
            return
        self._spy.rate = self._pace.rate
        try:
            samples = self._spy.poll(wanted or self._is_attaching)
        except SamplerFailed as failure:
            self._keep(self._spy.finish())
            self._spy = None
            if self._is_awaited:
                self._tell_job(str(failure))
            elif self._process.is_alive():
                faults.say(f"warning: {failure}; there are no stack samples from here on")
                self._writer.emit(records.Note(f"the later stack samples are missing: {failure}"))
            return
        if self._is_attaching and self._spy.has_attached:
            self._is_attaching = False
            if not self._tell_job(READY):  # it has given up on us, and samples itself
                self._spy.finish()
                self._spy = None
                return
            self._writer.emit(records.Sampler("py-spy", self._options.native))
        self._keep(samples)

    def _keep(self, samples: list[RawSample]) -> None:
        """Keeps the samples of the thread that builds, and of any that it may be waiting for."""
        kept = sorted(part for sample in samples for part in self._job.of_builder(sample))
        if any(activities.calls_a_model(sample.stack) for sample in kept):
            soon = self._pace.starting_seconds + AFTER_A_MODEL_CALL_SECONDS
            self._start_limit = min(self._start_limit, soon)
        self._writer.add_samples(kept)
        self._threads.add(samples, watched={sample.thread for sample in kept})
        if kept and self._notice is not None:
            self._notice.saw_samples(kept)

    def _probe(self) -> None:
        loops = self._loops.read(self._job.thread_state) if self._loops else None
        if loops:
            self._writer.add_probe(clock(), loops)
        if loops is not None and self._notice is not None:
            self._notice.saw_loops(now_seconds(), loops)

    def _loop_reader(self) -> LoopReader | None:
        try:
            self._process.read_memory(self._job.thread_state, 0)
            if self._job.python.split(".")[:2] != list(platform.python_version_tuple()[:2]):
                raise UnsupportedInterpreter(
                    f"install paddle-compile-prof for the job's Python {self._job.python}, and "
                    "run that copy"
                )
            check_interpreter()
            return LoopReader(self._process.read_memory)
        except (UnsupportedInterpreter, OSError) as error:
            self._writer.emit(records.Note(f"the job's loops could not be read: {error}"))
            return None

    def _tell_job(self, text: str) -> bool:
        """Tells the job whether py-spy samples it. Returns False if it has stopped listening."""
        is_awaited, self._is_awaited = self._is_awaited, False
        return not is_awaited or answer(self._folder, text)

    def _flush(self, with_source: bool = True) -> None:
        while self._job.lines_named:
            self._writer.add_source(*self._job.lines_named.pop())
        self._writer.flush(with_source)

    def _report(self, occasion: str, if_it_hangs: bool = False) -> multiprocessing.Process:
        """Starts a child that reports, so that sampling goes on and no memory is held for days."""
        import multiprocessing  # only now, since the job waits for the sidecar to start

        self._flush()
        arguments = self._folder, occasion, self._is_quiet(), if_it_hangs
        reporter = multiprocessing.Process(target=_write_reports, args=arguments)
        reporter.start()
        return reporter

    def _is_quiet(self) -> bool:
        return self._options.quiet or self._job.is_paused or bool(self._job.rank)  # rank 0 speaks


def _write_reports(folder: Path, occasion: str, quiet: bool, if_it_hangs: bool) -> None:
    for number in signal.SIGINT, signal.SIGTERM:  # so that it leaves no draft, and no traceback
        signal.signal(number, lambda *_: sys.exit())
    with faults.contained("writing the reports"):
        if if_it_hangs and not _hangs(folder):
            return
        if not quiet:
            faults.say(occasion)
        reports.publish(folder.parent.parent, quiet)


def _hangs(folder: Path) -> bool:
    from profiler.analysis.detectors import hang
    from profiler.analysis.pipeline import build_of
    from profiler.capture.reader import read_process

    process = read_process(folder)
    return any(each.rule == hang.RULE for each in (build_of(process).findings if process else ()))
