"""`replay DIR`: compiles growing parts of a capture's program, and fits them as `scale` does."""

from __future__ import annotations

import argparse
import functools
import os
import re
import sys
import time
from pathlib import Path

from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.options import Options
from paddle_compile_hooks.shared.structure import NOT_KEPT
from profiler import capture, directory
from profiler.analysis.growth import MIN_SIZES
from profiler.analysis.wording import duration, size
from profiler.capture.model import Process
from profiler.cli import job, output
from profiler.cli.scale import Series, positive_number
from profiler.compare.scaling import compiling_cpu_seconds
from profiler.errors import ProfilerError
from profiler.replay import reproduce, reproducer
from profiler.reports.escaping import one_line
from profiler.settings import checked_options, chosen_fixes
from profiler.system.resources import CappedChild, Machine

MAX_SECONDS = 120
FREE_MEMORY_SHARE = 0.5
POLL_SECONDS = 0.05

_ERROR = re.compile(r"^ *\w+Error: .*", re.MULTILINE)

SAME_RELEASE_ADVICE = "If the job ran on another release of Paddle, install that one"
NO_PROGRAM = (
    "it holds no program. A capture keeps one of 1,000 ops or more as Executor.run or to_static is "
    "about to compile it, on Paddle 2.6 and later. With --fix it needs 10,000, so give --fix to "
    "replay instead. For a predictor, a startup program or a stall in Python, use "
    "`paddle-compile-prof scale`"
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("directory", metavar="DIR", type=Path, help="the folder of a run")
    output.add_option(parser)
    for option, metavar, words in (
        ("--predict", "OPS", "the size to predict; by default the whole program's"),
        ("--max-seconds", "N", f"the cap on each part's time; by default {MAX_SECONDS}"),
        ("--max-memory", "MB", "the cap on its memory; by default half of what is free"),
    ):
        add(option, metavar=metavar, type=positive_number, help=words)
    add("--fix", action="store_true", help="remove the known stalls, to see what remains")


def run(args: argparse.Namespace) -> int:
    process = _process_with_program(args.directory)
    program = reproducer.read_program(args.directory / records.CAPTURE_FOLDER / process.name)
    job.require_paddle()
    fixes = chosen_fixes(args.fix, (), False, None, False)
    options = checked_options(fixes, None, None, False, True, None, True)
    folder = output.prepare(args.output)
    script = reproducer.write(program, folder)
    nbytes = (
        1e6 * args.max_memory if args.max_memory else FREE_MEMORY_SHARE * Machine().free_bytes()
    )
    caps = args.max_seconds or MAX_SECONDS, nbytes
    series = Series(folder, functools.partial(_run_part, script, options, *caps))

    subject = f"a program of {program['size']:,} ops from Paddle {process.versions.get('paddle')}"
    seconds: list[float] = []
    for ops in reproduce.growing_sizes(program, seconds):
        faults.say(f"compiling the first {ops:,} of {program['size']:,} ops")
        failure = series.add(ops)
        if failure and len(seconds) < MIN_SIZES:
            raise ProfilerError(f"cannot replay {subject}: at {ops:,} ops, {failure.cause}")
        if failure:
            break
        seconds.append(compiling_cpu_seconds(series.runs[ops][0].slowest))
    scaling = series.publish(args.predict or program["size"], failure, subject)
    reproducer.write_bug_report(program, scaling, process, folder)
    print(f"Reproducer: {one_line(str(script.parent))}")
    return 0


def _process_with_program(folder: Path) -> Process:
    """Returns the process that has kept the largest program."""
    processes = capture.read(folder)
    process = max(processes, key=lambda each: each.program.ops if each.program else 0)
    if process.program is None:
        failures = (note for each in processes for note in each.notes if note.startswith(NOT_KEPT))
        raise ProfilerError(f"cannot replay {folder}: {next(failures, NO_PROGRAM)}")
    return process


def _run_part(
    script: Path, options: Options, seconds: float, nbytes: float, ops: int, folder: Path
) -> int:
    """Profiles the script on one part, under the caps."""
    options = options._replace(directory=str(folder), command_pid=os.getpid())
    log = folder / "output.log"
    with open(log, "wb") as file:
        child = CappedChild(
            [sys.executable, str(script), str(ops)], seconds, nbytes,
            env=job.environment(options), cwd=script.parent, stdout=file, stderr=file,
        )  # fmt: skip
    try:
        while child.poll() is None:
            time.sleep(POLL_SECONDS)
    finally:
        child.kill()
    status: int = child.process.returncode
    directory.conclude(folder, records.Exit(child.process.pid, status))
    if child.exceeded:
        cap = duration(seconds) if child.exceeded == "time" else size(nbytes)
        raise ProfilerError(f"it met the cap of {cap} on its {child.exceeded}")
    errors = _ERROR.findall(log.read_text(encoding="utf-8", errors="replace"))
    if status and errors:
        error = errors[-1].strip()
        raise ProfilerError(f"this Paddle failed with {error}. {SAME_RELEASE_ADVICE}")
    return status
