"""`scale`: runs a script at several small sizes, and predicts a large one."""

from __future__ import annotations

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Mapping, Sequence

import psutil
from rich.text import Text

from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.shared.options import Options
from paddle_compile_hooks.shared.records import CAPTURE_FOLDER
from profiler import directory, reports
from profiler.analysis.model import Profile
from profiler.cli import job, output
from profiler.compare.scaling import MIN_SIZES, Failure, checked_sizes, scaling_of
from profiler.errors import ProfilerError
from profiler.reports import scale
from profiler.reports.terminal import make_console

PLACEHOLDER = "{n}"
DEFAULT_REACH = 4  # times the largest size
MAX_SIZE = 10**12
ROUNDS = 3
REPEAT_WITHIN_SECONDS = 60
BAR_WIDTH = 24
JSON_FILE, HTML_FILE = "scale.json", "scale.html"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s --sizes A,B,C [options] {job.USAGE} arguments with {{n}}"
    add = parser.add_argument
    add("--sizes", metavar="A,B,C", type=_sizes, required=True, help="each takes the place of {n}")
    reach = f"by default {DEFAULT_REACH} times the largest"
    add("--predict", metavar="N", type=_size, help=f"the size to predict; {reach}")
    add("--rounds", metavar="N", type=_size, help=f"runs of each size; by default up to {ROUNDS}")
    output.add_option(parser)
    job.add_options(parser)


def run(args: argparse.Namespace) -> int:
    sizes = checked_sizes(args.sizes)
    commands = _commands(args, sizes)
    options = _without_cache(job.options_of(args, quiet=True))
    target = args.predict or DEFAULT_REACH * sizes[-1]
    folder = output.prepare(args.output)

    _warn_if_busy()
    runs: dict[int, list[Profile]] = {}
    deadline = time.monotonic() + REPEAT_WITHIN_SECONDS
    for round_number in range(1, (args.rounds or ROUNDS) + 1):
        for done, (size, command) in enumerate(commands.items()):
            _show_progress(sizes, done, round_number)
            try:
                runs[size] = _one_more(runs, size, command, folder, options)
            except ProfilerError as error:
                if len(runs) >= MIN_SIZES:
                    # Beyond a size that has never run, an estimate is made only if asked for.
                    reach = target if size in runs else args.predict or size
                    _publish(runs, reach, folder, Failure(size, str(error)))
                kept = f"; the runs before it are kept in {folder}" if runs else ""
                raise ProfilerError(f"at size {size}, {error}{kept}") from error
        if args.rounds is None and time.monotonic() > deadline:
            break
    _show_progress(sizes, len(sizes))
    _publish(runs, target, folder)
    return 0


def _without_cache(options: Options) -> Options:
    if options.fixes.cache:
        faults.say("--cache is left out: a hit compiles nothing, and would tell nothing of growth")
    return options._replace(fixes=options.fixes._replace(cache=None, require_cache=False))


def _one_more(
    runs: Mapping[int, list[Profile]],
    size: int,
    command: Sequence[str],
    out: Path,
    options: Options,
) -> list[Profile]:
    """The runs of a size, with one more. The fastest comes first, and its capture is kept.

    What an earlier command has left in `out` stays as it is until a first run has worked.
    """
    folder, earlier = out / scale.run_folder(size), runs.get(size, [])
    pages = [page for page in (out / JSON_FILE, out / HTML_FILE) if page.is_file()]
    if not earlier and not pages:
        return [_capture(command, folder, options)]
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        again = _capture(command, Path(scratch), options)
        if earlier and again.slowest.compile_seconds >= earlier[0].slowest.compile_seconds:
            return [*earlier, again]
        if not earlier:
            directory.prepare(folder)
        shutil.rmtree(folder / CAPTURE_FOLDER)
        for path in Path(scratch).iterdir():
            path.replace(folder / path.name)
    for page in pages:  # it would pass for this command's
        (out / directory.EARLIER_FOLDER).mkdir(exist_ok=True)
        page.replace(out / directory.EARLIER_FOLDER / page.name)
    return [again, *earlier]


def _size(text: str) -> int:
    if not (text.strip().isdecimal() and 1 <= int(text) <= MAX_SIZE):
        raise argparse.ArgumentTypeError(f"a size is a whole number from 1 to 10^12, not {text!r}")
    return int(text)


def _sizes(text: str) -> list[int]:
    return [_size(part) for part in text.split(",")]


def _commands(args: argparse.Namespace, sizes: Sequence[int]) -> dict[int, list[str]]:
    commands = {}
    for size in sizes:
        filled = [argument.replace(PLACEHOLDER, str(size)) for argument in args.target]
        commands[size] = job.command_of(filled, args.is_module, args.unbuffered)
        if filled == args.target:
            raise ProfilerError("no argument holds {n}; put it where the size goes: --layers {n}")
    return commands


def _capture(command: Sequence[str], folder: Path, options: Options) -> Profile:
    """A run like any other. One that fails still gets its reports."""
    folder = directory.prepare(folder)
    status, is_recorded = job.run(command, folder, options)
    profile = reports.publish(folder, quiet=True) if is_recorded else None
    if status < 0:
        names = {number.value: number.name for number in signal.Signals}
        raise ProfilerError(f"the script was ended by {names.get(-status, f'signal {-status}')}")
    if status:
        raise ProfilerError(f"the script exited with status {status}")
    if profile is None or not profile.slowest.compile_seconds:
        raise ProfilerError("the script built no graph")
    return profile


def _warn_if_busy() -> None:
    load, cores = psutil.getloadavg()[0], os.cpu_count() or 1
    if load > cores:
        faults.say(
            f"warning: this machine is busy (load {load:.1f} on {cores} cores), "
            "which distorts the times and the estimate"
        )


def _show_progress(sizes: Sequence[int], done: int, round_number: int = 1) -> None:
    """A line for each run: a bar that is redrawn would be torn by the script's own output."""
    console = make_console(sys.stderr)
    filled = BAR_WIDTH * done // len(sizes)
    full, empty = "━─" if console.encoding.startswith("utf") else "#-"
    doing = f"running size {sizes[done]:,}" if done < len(sizes) else "fitting"
    doing += f" again (round {round_number})" * (round_number > 1)
    bar = (full * filled, "cyan"), (empty * (BAR_WIDTH - filled), "dim")
    console.print(Text.assemble(*bar, f" {done}/{len(sizes)} done, {doing}"))


def _publish(
    runs: Mapping[int, list[Profile]], target: int, folder: Path, failure: Failure | None = None
) -> None:
    fastest = {size: rounds[0] for size, rounds in runs.items()}
    scaling = scaling_of(fastest, target, {size: rounds[1:] for size, rounds in runs.items()})
    scaling.failure = failure
    files = {folder / JSON_FILE: scale.as_json(scaling), folder / HTML_FILE: scale.as_html(scaling)}
    output.publish(scale.digest(scaling), files)
