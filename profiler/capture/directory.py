"""The output folder: what is ours in it, and which of its processes still run."""

from __future__ import annotations

import contextlib
import os
import platform
import tempfile
import time
from pathlib import Path

from paddle_compile_hooks import records
from profiler.capture import process_folders
from profiler.capture.record_file import RecordFile
from profiler.errors import ProfilerError
from profiler.procfs import is_alive

EARLIER_FOLDER = "earlier"
MARKER_FILE = ".paddle-compile-prof"
RANKS_START_WITHIN_SECONDS = 600
SIDECAR_PATIENCE_SECONDS = 30


def prepare(given: str | Path | None, rank: int | None = None) -> Path:
    """Makes the folder ready for a run. The capture of an earlier run is moved aside, not lost."""
    directory = Path(os.path.abspath(given)) if given else None
    try:
        if directory is None:
            stamp = time.strftime("compile-prof-%Y%m%d-%H%M%S-")
            directory = Path(tempfile.mkdtemp(prefix=stamp, dir=os.getcwd()))
            directory.chmod(directory.parent.stat().st_mode & 0o777 | 0o700)
        directory.mkdir(parents=True, exist_ok=True)
        if any(directory.iterdir()) and not (directory / MARKER_FILE).exists():
            raise ProfilerError(f"{directory} holds other files; name a new or empty folder")
        (directory / MARKER_FILE).touch()
        (directory / records.CAPTURE_FOLDER).mkdir(exist_ok=True)
        _move_earlier_run(directory, rank)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise ProfilerError(f"cannot write to {directory or os.getcwd()}: {cause}") from error
    return directory


def is_watched(folder: Path) -> bool:
    """Whether the process's sidecar still runs: it holds a lock on its file."""
    import fcntl  # not on Windows, where `diff` still needs a folder prepared

    try:
        with open(folder / records.SIDECAR_FILE, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def has_died_here(folder: Path) -> bool:
    """Another host's process, or one that the script has left running, is not waited for."""
    header = header_of(folder)
    return header is not None and header.host == platform.node() and not is_alive(header.pid)


def remove_if_unused(directory: Path) -> None:
    with contextlib.suppress(OSError):
        if {path.name for path in directory.iterdir()} == {MARKER_FILE, records.CAPTURE_FOLDER}:
            (directory / records.CAPTURE_FOLDER).rmdir()
            (directory / MARKER_FILE).unlink()
            directory.rmdir()


def wait_for_sidecars(folders: list[Path]) -> None:
    """Each writes its last samples once its process has ended."""
    deadline = time.monotonic() + SIDECAR_PATIENCE_SECONDS
    while any(map(is_watched, folders)) and time.monotonic() < deadline:
        time.sleep(0.01)


def header_of(folder: Path) -> records.Process | None:
    with contextlib.suppress(ProfilerError):
        first = next(RecordFile(folder / records.JOB_FILE).read(), None)
        return first if isinstance(first, records.Process) else None
    return None


def _move_earlier_run(directory: Path, rank: int | None) -> None:
    """The ranks of one job share the folder, so a rank leaves the other ranks alone."""
    for folder in process_folders(directory):
        header = header_of(folder)
        host, its_rank = (header.host, header.rank) if header else (None, None)
        other_rank = rank is not None and its_rank not in (None, rank)
        elsewhere = host != platform.node() and _may_be_running(folder)
        if other_rank or elsewhere or is_watched(folder):
            continue
        with contextlib.suppress(FileNotFoundError):  # another rank was quicker
            aside = directory / EARLIER_FOLDER
            aside.mkdir(exist_ok=True)
            folder.rename(aside / folder.name)


def _may_be_running(folder: Path) -> bool:
    """Locks may not reach from one host to another, so this goes by the file."""
    file = folder / records.JOB_FILE
    if time.time() - file.stat().st_mtime > RANKS_START_WITHIN_SECONDS:
        return False
    return f'\n["{records.KINDS[records.End]}",'.encode() not in file.read_bytes()
