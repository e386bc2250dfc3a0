"""Makes the command's reports on a spare core, while the job runs.

It loads their code, and reads the capture as it grows. A capture ends some tenths of a second
before its process does, since Python and Paddle are slow to shut down, so the reports are written
in that time. They stand only if the job then exits with 0, and its capture has stayed as it was.
"""

from __future__ import annotations

import contextlib
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING

from paddle_compile_hooks.shared import records
from profiler import analysis, capture, reports
from profiler.capture.record_file import RecordFile
from profiler.sidecar.shutdown import has_left

if TYPE_CHECKING:
    from profiler.analysis.model import Profile

SETTLING_SECONDS = 0.4  # until then the sidecar starts, and needs the spare core
# Between two looks, for each file. A look may hold a step up, so they are rare until the end.
LOOK_SECONDS, LAST_LOOK_SECONDS = 0.03, 0.001
# The reports add little to a longer job, which should not lack the memory that its records take.
LONGEST_SECONDS = 60


class Ahead(threading.Thread):
    def __init__(self, directory: Path, job: int) -> None:
        super().__init__()
        self.begun: dict[Path, RecordFile] = {}
        self._directory = directory
        self._presumed = records.Exit(job, 0)
        self._has_exited = threading.Event()
        self._written: tuple[Profile, object] | None = None  # with the state that it presumes

    def finish(self) -> Profile | None:
        """Ends the work, now that the job has exited. Returns the profile if its reports stand."""
        self._has_exited.set()
        self.join()
        written, self._written = self._written, None
        return written[0] if written and written[1] == self._state() else None

    def run(self) -> None:
        """Says nothing of a fault: the command then begins anew, and meets it again."""
        deadline = time.monotonic() + LONGEST_SECONDS
        begun: dict[Path, RecordFile] = {}
        if self._has_exited.wait(SETTLING_SECONDS):
            return
        with contextlib.suppress(Exception), reports.no_garbage_collection():
            reports.load_code()
            has_finished = False
            while threading.main_thread().is_alive() and time.monotonic() < deadline:
                pause = LAST_LOOK_SECONDS if has_finished else LOOK_SECONDS
                if self._has_exited.wait(pause * max(len(begun), 1)):
                    self.begun = begun
                    return
                folders = capture.process_folders(self._directory)
                has_finished = {_read_on(folder, begun) for folder in folders} == {True}
                if has_finished and all(map(has_left, folders)):
                    self._write(begun)
                    return

    def _write(self, begun: dict[Path, RecordFile]) -> None:
        sizes, _ = self._state()
        processes = capture.read(self._directory, begun)
        for process in processes:
            process.exit = self._presumed
        profile = analysis.analyse(processes)
        for name in reports.OUTPUTS:
            reports.write(self._directory / name, reports.renderer(name)(profile))
        reports.never_free(profile)
        self._written = profile, (sizes, [[self._presumed]] * len(processes))

    def _state(self) -> tuple[dict[Path, int], list[list[records.Record]]]:
        """Returns the size of each file of the capture, but for the exits, which it reads."""
        files = set(self._directory.glob(f"{records.CAPTURE_FOLDER}/*/*"))
        exits = {file for file in files if file.name == records.EXIT_FILE}
        sizes = {file: file.stat().st_size for file in files - exits}
        return sizes, [list(RecordFile(file).read()) for file in exits]


def _read_on(folder: Path, begun: dict[Path, RecordFile]) -> bool:
    """Reads what is new of a process. Returns whether it has finished."""
    paths = filter(Path.exists, [folder / records.SIDECAR_FILE, folder / records.JOB_FILE])
    *_, last = [begun.setdefault(path, RecordFile(path)).read_ahead() for path in paths]
    return isinstance(last, records.End) and last.ending == records.FINISHED
