"""One recording of this process, from before `import paddle` to the end."""

from __future__ import annotations

import contextlib
import glob
import os
import platform
import sys
from time import monotonic_ns as clock
from types import ModuleType
from typing import Callable, Iterator

from paddle_compile_hooks import capabilities, faults, fixes, hazards, notebook, records
from paddle_compile_hooks.collector import Collector
from paddle_compile_hooks.companion import Companion
from paddle_compile_hooks.cpp import stages
from paddle_compile_hooks.cpp.library import Unavailable
from paddle_compile_hooks.cpp.timing import Timing
from paddle_compile_hooks.fixes.log import FixLog
from paddle_compile_hooks.hooking import Hooks
from paddle_compile_hooks.imports import ImportWatcher
from paddle_compile_hooks.inprocess_sampler import InProcessSampler
from paddle_compile_hooks.op_stacks import hide_our_frames
from paddle_compile_hooks.options import Options, is_worker, rank
from paddle_compile_hooks.points import installer
from paddle_compile_hooks.prelude import Prelude
from paddle_compile_hooks.recorder import Recorder
from paddle_compile_hooks.runs import Runs
from paddle_compile_hooks.wrappers import Function, around

current: Session | None = None


class Session:
    def __init__(self, options: Options, imports: ImportWatcher) -> None:
        global current
        current = self
        self.options = options
        self.recorder = Recorder()
        self.folder: str | None = None
        self._hooks = Hooks(imports, self._note)
        self._prelude = Prelude(imports, options)
        self._collector = Collector(self.recorder)
        self._opened = self._has_paddle = self._is_forked = False
        self._trusts_py_spy = options.sampler == "py-spy"
        self._earlier_error = getattr(sys, "last_value", None)
        self._notebook: notebook.Notebook | None = None
        self.before_exec: Callable[[], object] = self.stop
        self._companion: Companion | None = None
        self._sampler: InProcessSampler | None = None
        self._watch: hazards.Watch | None = None
        self._timing: Timing | None = None
        self._facts: list[records.Record] = []  # true of a forked child as well
        faults.reset()
        faults.listeners.append(self._note)
        self.recorder.on_building.append(self._building)
        self.recorder.on_idle.append(self._idle)
        os.register_at_fork(after_in_child=self._after_fork)
        imports.when_paddle_is_ready(self._install)

    def is_a_helper(self) -> bool:
        """Whether a process that is being recorded has started this one, and not as a rank."""
        parent = glob.escape(self._folder_of(os.getppid()))
        return is_worker() or (rank() is None and bool(glob.glob(f"{parent}*")))

    def open(self) -> None:
        """Starts the capture and the sidecar. A helper process waits until it builds something."""
        self._opened = True
        with faults.contained("starting the capture"), self._prelude.setting_up():
            folder = self._folder_of(os.getpid()) + os.urandom(2).hex()
            os.makedirs(folder)
            header = records.Process(
                records.FORMAT, records.VERSION, platform.python_version(), platform.node(),
                os.getpid(), rank(), getattr(sys, "argv", []), os.getcwd(), clock(),
                launch=self._prelude.launch, command=self.options.command_pid,
                is_helper=self._is_forked or self.is_a_helper(),
            )  # fmt: skip
            self.recorder.journal.events[:0] = [header, *self._facts]
            self.recorder.announce_thread()
            self.recorder.journal.open(os.path.join(folder, records.JOB_FILE))
            self.folder = folder
            self._companion = Companion(folder, self.options, may_end_soon=self._is_forked)
            self._collector.resume()
        if notebook.shell() is not None and not self._is_forked:
            with self._hooks.installing(notebook.PART):
                self._notebook = notebook.Notebook(self.recorder, self._hooks.patches)
        if self.folder is None:
            self.recorder.active = False
        if is_worker():  # it leaves without `atexit`
            sys.modules["multiprocessing.util"].Finalize(None, self._stop_worker, exitpriority=0)
        if self._has_paddle:
            self._begin_measuring()

    def stop_at_exit(self) -> None:
        """Python keeps an exception that nothing caught. A shell keeps every one, and goes on."""
        error = getattr(sys, "last_value", None)
        self.stop(None if error is self._earlier_error or self._notebook else error)

    def stop(self, error: BaseException | None = None) -> None:
        """Ends the capture and restores Paddle. `error` is what has ended the job, if anything."""
        global current
        if current is not self:
            return
        current = None
        end = clock()
        with faults.contained("ending the capture"):
            self.recorder.stop_building()
            if self._watch is not None:
                self._watch.close()
            if self._notebook is not None:
                self._notebook.close()
            if self._timing is not None:
                self.recorder.count("stages", self._timing.close())
        self.recorder.active = False
        self._collector.pause()
        self.recorder.journal.close(records.End(end, self.recorder.totals, *_ending(error)))
        with faults.contained("restoring Paddle"):
            self._hooks.close()

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        span = self.recorder.begin(name, name, records.Detail(records.OWN_PHASE))
        try:
            yield
        finally:
            if span is not None:
                self.recorder.finish(span, records.Detail())

    def _folder_of(self, pid: int) -> str:
        """How the name of its capture begins."""
        captures = os.path.join(self.options.directory, records.CAPTURE_FOLDER)
        return os.path.join(captures, f"{platform.node()}-{pid}-")

    def _stop_worker(self) -> None:
        self.stop(sys.exc_info()[1])

    def _install(self, module: ModuleType) -> None:
        with self._prelude.setting_up():
            self._hook_paddle()
        self._has_paddle = True
        if self._opened:
            self._begin_measuring()

    def _hook_paddle(self) -> None:
        options, hooks = self.options, self._hooks
        with hooks.installing("describing Paddle"):
            paddle = capabilities.imported()
            available = fixes.available(options.cpp)
            self._state(records.Paddle(paddle.version, paddle.root, available, paddle.release))
        with hooks.installing("hiding our frames"):
            hide_our_frames(hooks.patches)
        with faults.contained("applying the fixes"):
            fixes.install(options.fixes, hooks, options.cpp)
            FixLog(self.recorder)
        with hooks.installing("starting the hazard checks"):
            self._watch = hazards.Watch(hooks, self._hazard, options.gpu_arch)
        with faults.contained("starting the C++ layer"):
            self._start_layer()
        for target in ("os:execv", "os:execve"):  # the rest of their family call these
            with hooks.installing(f"hooking {target}"):
                hooks.patches.wrap(target, self._ending_first)
        with faults.contained("hooking Paddle"):
            runs = Runs(self.recorder, options.stop_after, self.stop)
            installer.install(hooks, self.recorder, runs, self._watch, self._timing)

    def _ending_first(self, replace_process: Function) -> Function:
        return around(replace_process, "ending the capture", lambda *_: self.before_exec())

    def _start_layer(self) -> None:
        if self.options.cpp and capabilities.imported().is_among(stages.SINCE):
            try:
                with self._hooks.patches.all_or_nothing():
                    self._timing = Timing(self._hooks, self.recorder)
            except Unavailable as reason:
                self._note(f"passes, stages and shape inference in C++ are not timed: {reason}")

    def _begin_measuring(self) -> None:
        """Once there is both a capture and a Paddle."""
        if self.folder is None:
            return
        if self._timing is not None:
            with faults.contained("starting the C++ layer"):
                self._timing.write_to(self.folder)
        with faults.contained("starting the sampler"), self._prelude.setting_up():
            self._start_sampler()
        for piece in self._prelude.take():
            self.recorder.emit(piece)

    def _start_sampler(self) -> None:
        companion, self._companion = self._companion, None
        reason: str | None = "there is no sidecar process"
        if companion is not None and self._is_forked:
            reason = None  # py-spy fares as it did with the parent, so nothing is waited for
            companion.leave()
        elif companion is not None:
            reason = companion.why_not_sampling()
        if self._trusts_py_spy:
            if reason is None:
                return
            self._trusts_py_spy = False
            faults.say(f"sampling with pyinstrument, which is slower: {reason}")
            self._note(f"py-spy could not be used: {reason}")
        self._sampler = InProcessSampler(self.recorder)
        self.recorder.emit(records.Sampler("pyinstrument", False))

    def _building(self) -> None:
        if not self._opened:
            self.open()
        if self._sampler is not None:
            self._sampler.resume()
        self._collector.resume()

    def _idle(self) -> None:
        if self._sampler is not None:
            self._sampler.pause()
        if not self.recorder.is_starting:
            self._collector.pause()

    def _hazard(self, hazard: records.Hazard) -> None:
        if not self._opened:
            self.open()
        self.recorder.emit(hazard)
        self.recorder.journal.flush()  # the op may be about to abort the process

    def _note(self, message: str) -> None:
        self._state(records.Note(message))

    def _state(self, fact: records.Record) -> None:
        self._facts.append(fact)
        if self._opened:
            self.recorder.emit(fact)

    def _after_fork(self) -> None:
        if current is self:
            self._idle()
            self._collector.pause()
            reporter = self.options.command_pid or os.getppid()
            self.options = self.options._replace(command_pid=reporter)
            self._prelude.after_fork()
            self.recorder.journal.after_fork()
            self.recorder.restart()
            self._opened, self._is_forked, self.before_exec = False, True, self.stop
            self.folder = self._companion = self._sampler = self._notebook = None


def _ending(error: BaseException | None) -> tuple[str, str | None]:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return records.FINISHED, None
    is_ctrl_c = isinstance(error, KeyboardInterrupt)
    return records.INTERRUPTED if is_ctrl_c else records.FAILED, type(error).__name__
