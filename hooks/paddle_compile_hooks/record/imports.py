"""Writes to the capture what `import_timer` has timed, for as long as the job starts."""

from __future__ import annotations

import collections

from paddle_compile_hooks.record import import_timer
from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.origins import place_of


class ImportLog:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        import_timer.start()
        recorder.journal.before_flush.append(self._write)
        recorder.on_restart.append(self.close)  # a forked child's start is not its parent's
        recorder.on_started.append(import_timer.stop)

    def close(self) -> None:
        import_timer.stop()
        import_timer.imports.clear()
        import_timer.compiled.clear()

    def _write(self) -> None:
        imports, compiled = import_timer.imports[:], import_timer.compiled[:]
        del import_timer.imports[: len(imports)], import_timer.compiled[: len(compiled)]
        for row in imports:
            self._recorder.emit(records.Import(*row))
        by_folder = collections.defaultdict(list)
        for file, start, end in compiled:
            by_folder[file[: -len(place_of[file].file) - 1]].append((start, end))
        for folder, times in by_folder.items():
            self._recorder.emit(records.Compiled(folder, times))
