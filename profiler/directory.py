"""The output folder: what is ours in it, and what an earlier run has left there.

The job waits for `prepare`, so what reads a capture is imported only where there is one.
"""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from paddle_compile_hooks.runtime.system import process_age
from paddle_compile_hooks.shared.output_folder import CAPTURE_FOLDER, claim
from paddle_compile_hooks.shared.output_folder import MARKER_FILE as MARKER_FILE
from profiler.errors import ProfilerError

if TYPE_CHECKING:
    from paddle_compile_hooks.shared.records import Exit

EARLIER_FOLDER = "earlier"


def prepare(given: str | Path | None, rank: int | None = None) -> Path:
    """Makes the folder ready for a run. The capture of an earlier run is moved aside, not lost."""
    new_name = time.strftime("compile-prof-%Y%m%d-%H%M%S-") + os.urandom(4).hex()
    directory = Path(os.path.abspath(given or new_name))
    try:
        if not claim(directory):
            raise ProfilerError(f"{directory} holds other files; name a new or empty folder")
        (directory / CAPTURE_FOLDER).mkdir(exist_ok=True)
        if any((directory / CAPTURE_FOLDER).iterdir()):
            _move_earlier_run(directory, rank)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        where = directory if given else directory.parent
        raise ProfilerError(f"cannot write to {where}: {cause}") from error
    return directory


def conclude(directory: Path, job: Exit) -> bool:
    """Records how this command's job has ended. Returns whether it has left any capture."""
    import platform

    from paddle_compile_hooks.shared import records
    from profiler.capture import liveness, process_folders
    from profiler.sidecar.shutdown import wait_for_sidecars

    headers = {folder: liveness.header_of(folder) for folder in process_folders(directory)}
    ours = platform.node(), os.getpid()
    own = {f: each.pid for f, each in headers.items() if each and (each.host, each.command) == ours}
    ended = [f for f, pid in own.items() if pid == job.pid or not liveness.is_running(f)]
    wait_for_sidecars(ended)
    for folder in ended:
        with contextlib.suppress(OSError):  # on a full disk, the reports are still to be tried
            records.append(str(folder / records.EXIT_FILE), [job])
    return bool(own) or None in headers.values()


def remove_if_unused(directory: Path) -> None:
    with contextlib.suppress(OSError):
        if {path.name for path in directory.iterdir()} == {MARKER_FILE, CAPTURE_FOLDER}:
            (directory / CAPTURE_FOLDER).rmdir()
            (directory / MARKER_FILE).unlink()
            try:
                directory.rmdir()
            except OSError:
                if (directory / CAPTURE_FOLDER).exists():  # a daemon has just begun one
                    (directory / MARKER_FILE).touch()


def _move_earlier_run(directory: Path, rank: int | None) -> None:
    from profiler.capture import process_folders

    for folder in process_folders(directory):
        with contextlib.suppress(FileNotFoundError):  # another rank was quicker
            if not _is_of_this_run(folder, rank):
                aside = directory / EARLIER_FOLDER
                aside.mkdir(exist_ok=True)
                folder.rename(aside / folder.name)


def _is_of_this_run(folder: Path, rank: int | None) -> bool:
    """Whether a capture still grows, or is of another rank that ran after this one began."""
    from paddle_compile_hooks.shared import records
    from profiler.capture import liveness
    from profiler.sidecar.shutdown import is_watched

    header = liveness.header_of(folder)
    is_peer = header is not None and rank is not None and header.rank not in (None, rank)
    if is_peer and liveness.seconds_of_silence(folder) < process_age():
        return True
    end = f'\n["{records.KINDS[records.End]}",'.encode()
    has_ended = end in (folder / records.JOB_FILE).read_bytes()
    return is_watched(folder) or (not has_ended and liveness.is_running(folder))
