"""One recording of this process, from before `import paddle` to the end."""

from __future__ import annotations

import contextlib
import glob
import os
import platform
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Callable, Iterator

from paddle_compile_hooks.accelerate import fixes, installing
from paddle_compile_hooks.record import exits, hazards, notebook, points, stages
from paddle_compile_hooks.record.fix_log import log_fixes
from paddle_compile_hooks.record.gc_timer import GcTimer
from paddle_compile_hooks.record.import_timer import ImportLog
from paddle_compile_hooks.record.inprocess_sampler import InProcessSampler
from paddle_compile_hooks.record.points.runs import Runs
from paddle_compile_hooks.record.prelude import Prelude
from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.record.sidecar_launcher import SidecarLauncher
from paddle_compile_hooks.record.timing import Timing
from paddle_compile_hooks.runtime import faults, patches, system
from paddle_compile_hooks.runtime.cpp.library import NOT_FOR_THIS_SYSTEM, Unavailable
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.import_callbacks import ImportWatcher
from paddle_compile_hooks.runtime.op_stacks import hide_our_frames
from paddle_compile_hooks.runtime.system import clock
from paddle_compile_hooks.shared import capabilities, records
from paddle_compile_hooks.shared.options import Options, is_worker, parent_of_worker, rank
from paddle_compile_hooks.shared.origins import Origins
from paddle_compile_hooks.shared.output_folder import claim
from paddle_compile_hooks.shared.version import VERSION

if TYPE_CHECKING:
    from typing_extensions import Protocol

    class Owner(Protocol):
        """What has begun a recording from the script, and writes its reports."""

        def report(self) -> None: ...
        def resume(self) -> None: ...


NO_LAYER = f"{NOT_FOR_THIS_SYSTEM}: passes are not timed, and there is no fix in C++ and no cache"

current: Session | None = None


@contextlib.contextmanager
def phase(name: str) -> Iterator[None]:
    """Makes a span of a block, if something is being recorded."""
    recorder = current and current.recorder
    span = recorder and recorder.begin(name, name, records.Detail(records.OWN_PHASE))
    try:
        yield
    finally:
        if recorder and span:
            recorder.finish(span, records.Detail())


class Session:
    def __init__(
        self, options: Options, imports: ImportWatcher, owner: Owner | None = None
    ) -> None:
        global current
        current = self
        self.options = options
        self.recorder = Recorder()
        self.folder: str | None = None
        self._hooks = Hooks(imports, self._note)
        self._prelude = Prelude(imports, options, self.recorder.emit)
        self._gc_timer = GcTimer(self.recorder)
        self._hooks.on_close.append(ImportLog(self.recorder).close)
        self._opened = self._has_paddle = self._is_forked = False
        self._earlier_error = getattr(sys, "last_value", None)
        self.owner = owner
        self._sidecar: SidecarLauncher | None = None
        self._sidecar_pid: int | None = None
        self._sampler: InProcessSampler | None = None
        self._timing: Timing | None = None
        self._facts: list[records.Record] = []  # true of a forked child as well
        faults.reset()
        faults.listeners.append(self._note)
        self._hooks.on_close.append(faults.listeners.clear)
        self.recorder.on_building.append(self._building)
        self.recorder.on_first_use.append(self._open_once)
        self.recorder.on_idle.append(self._idle)
        self.recorder.journal.before_flush.append(self._write_steps)
        of_python = patches.Patches()  # unlike Paddle's, these are undone at exit too
        self._hooks.on_close.append(of_python.undo)
        of_python.add(system.after_fork(self._after_fork))
        with faults.contained(exits.PART), of_python.all_or_nothing():
            exits.watch_abrupt_exits(of_python, self._leaving)
            exits.watch_worker_errors(of_python, self._stop_worker)
            exits.watch_system_exit(of_python)
        fixes.install_early(options.fixes, self._hooks)
        if owner is not None:  # first, so that the sidecar starts while Paddle is being hooked
            self.open()
        imports.when_paddle_is_ready(self._install)

    def is_a_helper(self) -> bool:
        """Tells whether a process that is being recorded has started this one, not as a rank."""
        return is_worker() or (rank() is None and self._parents_folder() is not None)

    def open(self) -> None:
        """Starts the capture and the sidecar. A helper waits until it builds or runs a model."""
        self._opened = True
        with faults.contained("starting the capture"), self._prelude.setting_up():
            folder = self._folder_of(os.getpid()) + os.urandom(2).hex()
            claim(Path(self.options.directory))  # the command may have ended, and removed it
            os.makedirs(folder)
            origins = Origins.of_this_process()
            header = records.Process(
                records.FORMAT, VERSION, platform.python_version(), platform.node(),
                os.getpid(), rank(), getattr(sys, "argv", []), os.getcwd(), clock(),
                launch=self._prelude.launch, command=self.options.command_pid,
                is_helper=self._hooks.imports.pid != os.getpid() or self.is_a_helper(),
                standard=origins.standard, installed=origins.installed, is_forked=self._is_forked,
                system=system.NAME,
            )  # fmt: skip
            self.recorder.journal.events[:0] = [header, *self._facts]
            self.recorder.announce_thread()
            self.recorder.journal.open(os.path.join(folder, records.JOB_FILE))
            self.folder = folder
            self._sidecar = SidecarLauncher(folder, self.options, may_end_soon=self._is_forked)
            self._sidecar_pid = self._sidecar.pid
            self._gc_timer.resume()
        if notebook.shell() is not None and not self._is_forked:
            with self._hooks.installing(notebook.PART):
                notebook.Notebook(self.recorder, self._hooks.patches)
        if self.folder is None:
            self.recorder.active = False
        if is_worker():  # it leaves without `atexit`
            sys.modules["multiprocessing.util"].Finalize(None, self._stop_worker, exitpriority=0)
        if self._has_paddle:
            self._begin_measuring()

    def stop_at_exit(self) -> None:
        """Stops with the exception that nothing caught. A shell keeps every one, and goes on."""
        error = getattr(sys, "last_value", None)
        if error is self._earlier_error or (notebook.shell() and not self._is_forked):
            error = None
        self.stop(exits.uncaught or error, is_exiting=True)

    def stop(self, error: BaseException | None = None, is_exiting: bool = False) -> None:
        """Ends the capture, and restores Paddle for a script that goes on.

        `error` is what has ended the job, if anything.
        """
        global current
        if current is not self:
            return
        current = None
        self._note_error(error)
        end = self.recorder.end(*exits.ending_of(error))
        self.recorder.active = False
        self._gc_timer.pause()
        self.recorder.journal.close(end)
        with faults.contained("restoring Paddle"):
            self._hooks.close(restores=not is_exiting)

    def _folder_of(self, pid: int) -> str:
        """Returns how the name of its capture begins."""
        captures = os.path.join(self.options.directory, records.CAPTURE_FOLDER)
        return os.path.join(captures, f"{platform.node()}-{pid}-")

    def _stop_worker(self, error: BaseException | None = None) -> None:
        self.stop(error or sys.exc_info()[1])

    def _note_error(self, error: BaseException | None) -> None:
        """Tells of a helper's error in its parent's capture, since it may have none of its own."""
        with faults.contained("noting the job's error"):
            is_helper = error is not None and (self._is_forked or self.is_a_helper())
            folder = (is_helper and self._parents_folder()) or self.folder
            if folder:
                exits.note_error(folder, error)

    def _parents_folder(self) -> str | None:
        """Returns the capture of the process that has started this one, if it has any."""
        parent = parent_of_worker() or system.parent_pid()
        return next(iter(glob.glob(glob.escape(self._folder_of(parent)) + "*")), None)

    def _stop_for_good(self) -> None:
        """Ends the capture of a script that `--stop-after` is about to end with no `atexit`."""
        self.stop()
        if self.owner is not None:
            self.owner.report()

    def _leaving(self, exit: SystemExit | None) -> Callable[[], None] | None:
        """Writes the end before `os._exit` or an `exec`, and returns what takes it back.

        The call may fail, so the hooks stay, and the end goes into a file of its own.
        """
        if current is not self or self.folder is None:
            return None
        recorder, file = self.recorder, os.path.join(self.folder, records.EXIT_FILE)
        was_building = recorder.builder is not None
        # After `os._exit` the sidecar reports, since the script's other threads must not run on.
        owner = self.owner if exit is None else None
        end = recorder.end(*exits.ending_of(exit))
        recorder.journal.flush()
        if recorder.journal.is_open:
            records.append(file, [end])
        if owner is not None:
            owner.report()

        def take_back() -> None:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(file)
            if was_building:
                recorder.start_building()
            if owner is not None:
                owner.resume()

        return take_back

    def _install(self, module: ModuleType) -> None:
        with self._prelude.setting_up(), patches.indexed():
            self._hook_paddle()
        self._has_paddle = True
        if self._opened:
            self._begin_measuring()

    def _hook_paddle(self) -> None:
        options, hooks = self.options, self._hooks
        with hooks.installing("describing Paddle"):
            paddle = capabilities.imported()
            available = [*fixes.available(options.cpp), *fixes.available_early()]
            self._state(records.Paddle(paddle.version, paddle.root, available, paddle.release))
        with hooks.installing("hiding our frames"):
            hide_our_frames(hooks.patches)
        with faults.contained("applying the fixes"):
            installing.install(options.fixes, hooks, options.cpp)
            log_fixes(self.recorder)
        with hooks.installing("starting the hazard checks"):
            watch = hazards.Watch(hooks, self._hazard, options.gpu_arch)
            self.recorder.on_ending.append(watch.flush)
            self.recorder.op_checks = dict.fromkeys(watch.gpu.op_types, watch.gpu.check_new_op)
        with faults.contained("starting the C++ layer"):
            self._start_layer()
        with faults.contained("hooking Paddle"):
            runs = Runs(self.recorder, options.stop_after, self._stop_for_good)
            points.install(hooks, self.recorder, runs, self._timing, options.cpp)

    def _start_layer(self) -> None:
        if self.options.cpp and capabilities.imported().is_among(stages.SINCE):
            try:
                with self._hooks.patches.all_or_nothing():
                    self._timing = Timing(self._hooks, self.recorder)
            except Unavailable as reason:
                self._note(f"passes, stages and shape inference in C++ are not timed: {reason}")

    def _begin_measuring(self) -> None:
        """Starts to time C++ and to sample, once there is both a capture and a Paddle."""
        if self.folder is None:
            return
        if self._timing is not None:
            with faults.contained("starting the C++ layer"):
                self._timing.write_to(self.folder)
        with faults.contained("starting the sampler"), self._prelude.setting_up():
            self._start_sampler()
        self._prelude.end()

    def _write_steps(self) -> None:
        if self.folder is not None:
            self.recorder.steps.write(self.folder)

    def _start_sampler(self) -> None:
        sidecar, self._sidecar = self._sidecar, None
        reason: str | None = "there is no sidecar process"
        if sidecar is not None and self._is_forked:
            reason = None  # py-spy fares as it did with the parent, so nothing is waited for
        elif sidecar is not None:
            reason = sidecar.why_not_sampling()
        if self.options.sampler == "py-spy":
            if reason is None:
                return
            self.options = self.options._replace(sampler="pyinstrument")  # for forks too
            faults.say(f"sampling with pyinstrument, which is slower: {reason}")
            self._note(f"py-spy could not be used: {reason}")
        self._sampler = InProcessSampler(self.recorder)
        self.recorder.emit(records.Sampler("pyinstrument", False))

    def _open_once(self) -> None:
        if not self._opened:
            self.open()

    def _building(self) -> None:
        self._open_once()
        if self._sampler is not None:
            self._sampler.resume()
        self._gc_timer.resume()

    def _idle(self) -> None:
        if self._sampler is not None:
            self._sampler.pause()
        if not self.recorder.is_starting:
            self._gc_timer.pause()

    def _hazard(self, hazard: records.Hazard) -> None:
        self._open_once()
        self.recorder.emit(hazard)
        self.recorder.journal.flush()  # the op may be about to abort the process

    def _note(self, message: str) -> None:
        """Notes a gap in the data. One note stands for all that this system cannot have."""
        if not message.endswith(NOT_FOR_THIS_SYSTEM):
            self._state(records.Note(message))
        elif records.Note(NO_LAYER) not in self._facts:
            self._state(records.Note(NO_LAYER))

    def _state(self, fact: records.Record) -> None:
        self._facts.append(fact)
        if self._opened:
            self.recorder.emit(fact)

    def _after_fork(self) -> None:
        self._idle()
        reporter = self.options.command_pid or os.getppid()
        self.options = self.options._replace(command_pid=reporter)
        self._prelude.after_fork()
        if self._sidecar_pid is not None:  # it samples a child that the job waits for
            system.allow_sampling_by(self._sidecar_pid)
        self.recorder.restart()
        self._opened, self._is_forked, self.owner = False, True, None
        self.folder = self._sidecar = self._sampler = None
