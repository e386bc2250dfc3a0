"""One recording of this process, from before `import paddle` to the end."""

from __future__ import annotations

import contextlib
import os
import platform
import sys
from time import monotonic_ns as clock
from types import ModuleType
from typing import Any, Iterator

from paddle_compile_hooks import faults, fixes, fixing, hazards, records
from paddle_compile_hooks.companion import Companion
from paddle_compile_hooks.imports import ImportWatcher
from paddle_compile_hooks.inprocess_sampler import InProcessSampler
from paddle_compile_hooks.op_stacks import hide_our_frames
from paddle_compile_hooks.options import Options, rank
from paddle_compile_hooks.patching import Patches
from paddle_compile_hooks.points.installer import Installer
from paddle_compile_hooks.recorder import Recorder
from paddle_compile_hooks.runs import Runs

current: Session | None = None


class Session:
    def __init__(self, options: Options, imports: ImportWatcher) -> None:
        global current
        current = self
        self.options = options
        self.recorder = Recorder()
        self.folder: str | None = None
        self._imports = imports
        self._fix_patches, self._hook_patches = Patches(), Patches()
        self._opened = False
        self._companion: Companion | None = None
        self._sampler: InProcessSampler | None = None
        self._watch: hazards.Watch | None = None
        self._facts: list[records.Record] = []  # true of a forked child as well
        faults.reset()
        faults.listeners.append(self._note)
        self.recorder.on_building.append(self._building)
        self.recorder.on_idle.append(self._idle)
        os.register_at_fork(after_in_child=self._after_fork)
        imports.when_paddle_is_ready(self._install)

    def open(self) -> None:
        """Starts the capture and the sidecar. A helper process waits until it builds something."""
        self._opened = True
        with faults.contained("starting the capture"):
            host = platform.node()
            name = f"{host}-{os.getpid()}-{os.urandom(2).hex()}"
            folder = os.path.join(self.options.directory, records.CAPTURE_FOLDER, name)
            os.makedirs(folder)
            header = {
                "format": records.FORMAT,
                "version": records.VERSION,
                "python": platform.python_version(),
                "host": host,
                "pid": os.getpid(),
                "rank": rank(),
                "argv": getattr(sys, "argv", []),
                "cwd": os.getcwd(),
                "start": clock(),
            }
            self.recorder.journal.events[:0] = [(records.PROCESS, header), *self._facts]
            self.recorder.announce_thread()
            self.recorder.journal.open(os.path.join(folder, records.JOB_FILE))
            self.folder = folder
            self._companion = Companion(folder, self.options)
        if self.folder is None:
            self.recorder.active = False
        if "multiprocessing.util" in sys.modules:  # its children leave without `atexit`
            util = sys.modules["multiprocessing.util"]
            if util.process.current_process().name != "MainProcess":
                util.Finalize(None, self.stop, exitpriority=0)
        if self._watch is not None:
            self._choose_sampler()

    def stop(self) -> None:
        """Ends the capture and restores Paddle."""
        global current
        if current is not self:
            return
        current = None
        end = clock()
        with faults.contained("ending the capture"):
            self.recorder.stop_building()
            if self._watch is not None:
                self._watch.close()
        self.recorder.active = False
        self.recorder.journal.close((records.END, end, self.recorder.totals))
        self._imports.close()
        self._hook_patches.undo()
        self._fix_patches.undo()

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        span = self.recorder.begin(name, name, {"own": True})
        try:
            yield
        finally:
            if span is not None:
                self.recorder.finish(span, {})

    def _install(self, paddle: ModuleType) -> None:
        options, imports, patches = self.options, self._imports, self._hook_patches
        with faults.contained("hooking Paddle"):
            about = {"version": paddle.__version__, "root": paddle.__path__[0]}
            self._state(records.PADDLE, {**about, "fixes": fixes.available()})
            hide_our_frames(patches, reuse_frames=True)
            if options.fixes:
                fixing.apply(
                    options.fixes, self._fix_patches, imports, self._fixed, self._not_fixed
                )
            installer = Installer(paddle, self.recorder, patches, imports)
            installer.install(Runs(self.recorder, paddle, options.stop_after, self.stop))
            self._watch = hazards.install(patches, imports, self._hazard, options.gpu_arch)
            for reader in installer.readers:
                reader.watch = self._watch
        if self._opened:
            self._choose_sampler()

    def _choose_sampler(self) -> None:
        if self.folder is None:
            return
        with faults.contained("starting the sampler"):
            companion, self._companion = self._companion, None
            reason = companion.why_not_sampling() if companion else "there is no sidecar process"
            if self.options.sampler == "py-spy":
                if reason is None:
                    return
                faults.say(f"sampling with pyinstrument, which is slower: {reason}")
                self._note(f"py-spy could not be used: {reason}")
            self._sampler = InProcessSampler(self.recorder)
            self.recorder.emit(records.SAMPLER, "pyinstrument", False)

    def _building(self) -> None:
        if not self._opened:
            self.open()
        if self._sampler is not None:
            self._sampler.resume()

    def _idle(self) -> None:
        if self._sampler is not None:
            self._sampler.pause()

    def _hazard(self, hazard: dict[str, Any]) -> None:
        if not self._opened:
            self.open()
        self.recorder.emit(records.HAZARD, hazard)
        self.recorder.journal.flush()  # the op may be about to abort the process

    def _fixed(self, name: str) -> None:
        self._state(records.FIX, name)

    def _not_fixed(self, message: str) -> None:
        self._state(records.NOTE, message)

    def _note(self, message: str) -> None:
        self.recorder.emit(records.NOTE, message)

    def _state(self, *fact: Any) -> None:
        self._facts.append(fact)
        if self._opened:
            self.recorder.emit(*fact)

    def _after_fork(self) -> None:
        if current is self:
            self._idle()
            self.recorder.journal.after_fork()
            self.recorder.restart()
            self._opened = False
            self.folder = self._companion = self._sampler = None
