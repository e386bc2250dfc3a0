"""One module for each output."""

from __future__ import annotations

import contextlib
import gc
import importlib
import itertools
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Callable, ContextManager, Iterable, Iterator, Mapping, cast

from paddle_compile_hooks.runtime import faults, system
from profiler.errors import ProfilerError

if TYPE_CHECKING:
    from profiler.analysis.model import Profile
    from profiler.capture.record_file import RecordFile
    from profiler.reports.ahead import Ahead

# Each module has `render(profile)`, which gives the text, or its pieces where that may be large.
# They are imported on demand, since some are heavy.
OUTPUTS = {
    "report.json": "summary",
    "report.html": "html",
    "flamegraph.svg": "flamegraph",
    "graph.graphml": "graphml",
    "trace.json": "trace",
    "profile.speedscope.json": "speedscope",
    "stacks.folded": "folded",
}
PIECES_IN_A_WRITE = 256


def load(directory: Path, begun: Mapping[Path, RecordFile] = {}) -> Profile:
    from profiler import analysis, capture

    with no_garbage_collection():
        return analysis.analyse(capture.read(directory, begun))


def publish(directory: Path, quiet: bool, beside_a_job: bool = True) -> Profile:
    """Analyses the capture, prints the first screen and writes each report beside the capture."""
    with no_garbage_collection():
        return _present(load(directory), directory, quiet, beside_a_job)


class Reporter:
    """Publishes the reports of the command's job, with a head start where a core is spare."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._ahead: Ahead | None = None

    def work_ahead(self, job: int) -> None:
        """Begins, now that the process with this id has been started."""
        from profiler.reports.ahead import Ahead
        from profiler.system import usable_cores

        if usable_cores() > 1:
            self._ahead = Ahead(self._directory, job)
            self._ahead.start()

    def publish(self, quiet: bool) -> Profile:
        written = self._ahead and self._ahead.finish()
        with no_garbage_collection():
            profile = written or load(self._directory, self._ahead.begun if self._ahead else {})
            never_free(profile)
            return _present(profile, self._directory, quiet, outputs=() if written else OUTPUTS)


def _present(
    profile: Profile, directory: Path, quiet: bool, beside_a_job: bool = True,
    outputs: Iterable[str] = OUTPUTS,
) -> Profile:  # fmt: skip
    """Prints the first screen, and writes the outputs.

    One that fails costs no other. Beside a job that is a warning, and elsewhere an error.
    """
    stream, failures = sys.stderr if beside_a_job else sys.stdout, []
    shielded: Callable[[str], ContextManager[object]]
    shielded = faults.contained if beside_a_job else contextlib.nullcontext
    if not quiet:
        from profiler.reports import terminal

        with shielded("printing the summary"):
            terminal.show(stream, lambda console: terminal.print_profile(profile, console))
    for name in outputs:
        try:
            write(directory / name, renderer(name)(profile))
        except Exception as error:
            failures.append((name, error))
    if failures:
        with shielded(f"writing {', '.join(name for name, _ in failures)}"):
            raise failures[0][1]
    if not quiet and "report.html" not in dict(failures):
        with shielded("printing the summary"):
            terminal.show(stream, lambda console: terminal.print_location(directory, console))
    return profile


def load_code() -> None:
    """Imports and compiles all that `publish` will need, for a process that would else wait."""
    from profiler.analysis.detectors.detection import all_detectors
    from profiler.reports.html.page import environment

    all_detectors()
    for module in "capture.reader", "analysis.pipeline", "reports.terminal":
        importlib.import_module(f"profiler.{module}")
    for name in OUTPUTS:
        renderer(name)
    for name in set(environment().list_templates()) - {"diff.html", "scale.html"}:
        environment().get_template(name)


def renderer(output: str) -> Callable[[Profile], Iterable[str]]:
    module = importlib.import_module(f"{__name__}.{OUTPUTS[output]}")
    return cast("Callable[[Profile], Iterable[str]]", module.render)


def write(path: Path, text: Iterable[str]) -> None:
    """Writes all or nothing: other ranks may be writing the file, and a browser reading it."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    pieces = iter([text] if isinstance(text, str) else text)
    try:
        with open(draft, "wb") as file:
            for batch in iter(lambda: list(itertools.islice(pieces, PIECES_IN_A_WRITE)), []):
                file.write("".join(batch).encode("utf-8", "backslashreplace"))
        system.replace(str(draft), str(path))
    except OSError as error:
        raise ProfilerError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def never_free(profile: Profile) -> None:
    """Spares a command that is about to exit the time to free all that it has made."""
    cycle: list[object] = [profile]
    cycle.append(cycle)
    gc.freeze()


@contextlib.contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Holds the collector back. It would double the time, though none of it is garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
