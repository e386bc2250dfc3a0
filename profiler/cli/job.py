"""The job that `run` and `scale` start: a script, a module or any command."""

from __future__ import annotations

import argparse
import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Callable, NoReturn, Sequence

from paddle_compile_hooks.runtime.system import SAMPLER, clock
from paddle_compile_hooks.shared.options import SAMPLERS, STOP_POINTS, Options
from paddle_compile_hooks.shared.origins import HOOKS_ROOT
from profiler import system
from profiler.cli import without_secrets
from profiler.errors import ProfilerError
from profiler.settings import checked_options, chosen_fixes

USAGE = "(script.py | -m module | command)"

NOTHING_RECORDED = (
    "nothing was profiled: the job did not import Paddle, or did so in a Python that could not be "
    "followed. That is one older than 3.7, one on another host or in a container, or one that has "
    "lost PYTHONPATH and needs `pip install paddle-compile-prof` for itself"
)

# A program, or a script that names an interpreter other than any Python on PATH.
_NOT_FOR_OUR_PYTHON = re.compile(rb"\x7fELF|[\xca\xcf][\xfe\xfa]|#!(?!\s*/usr/bin/env\s+python)")


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--fix", action="store_true", help="remove the known stalls; the program stays the same")
    for option, effect in (
        ("--only-fix", "apply just this fix"),
        ("--skip-fix", "leave this fix out"),
    ):
        add(option, metavar="NAME", action="append", default=[], help=f"{effect}; repeatable")
    add("--cache", metavar="DIR", help="keep optimised predictors there, for the next launch")
    add("--require-cache", action="store_true", help="fail at a predictor that is not a hit")
    add(
        "--verify", action="store_true", help="compare fixes in C++ and the cache with Paddle; slow"
    )
    add("--stop-after", choices=STOP_POINTS, help="end the script there, and report")
    add("--sampler", choices=SAMPLERS, help=f"by default {SAMPLER}")
    add("--native", action="store_true", help="sample C++ frames too; this slows the job")
    add("--no-cpp", dest="cpp", action="store_false", help="leave out the C++ layer and its fixes")
    add("--gpu-arch", metavar="X.Y", help="check the graph against this compute capability")
    add("-u", dest="unbuffered", action="store_true", help="as for python")
    add("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
    add("target", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def options_of(args: argparse.Namespace, quiet: bool) -> Options:
    fix = args.only_fix or args.fix
    fixes = chosen_fixes(fix, args.skip_fix, args.verify, args.cache, args.require_cache)
    return checked_options(
        fixes, args.stop_after, args.sampler, args.native, args.cpp, args.gpu_arch, quiet
    )


def command_of(target: Sequence[str], is_module: bool, unbuffered: bool = False) -> list[str]:
    """Returns the job's command line. Our own Python runs a script or a module."""
    words = list(target[1:] if target[:1] == ["--"] else target)
    if not words:
        raise ProfilerError("name a script, a command, or -m and a module (see --help)")
    if is_module or _is_python_script(Path(words[0])):
        beside = "." if is_module else os.path.dirname(words[0])
        if not Path(beside, "paddle").is_dir():
            require_paddle(", or name the Python that has it before the script")
        return [sys.executable, *["-u"] * unbuffered, *["-m"] * is_module, *words]
    program = shutil.which(words[0]) or shutil.which(words[0], path=os.path.dirname(sys.executable))
    if program is None and os.path.isfile(words[0]):
        raise ProfilerError(f"{words[0]} cannot be run by that name; try `bash {words[0]}`")
    if program is None:
        kind = "script" if words[0].endswith(".py") else "script or command"
        is_one_name = not re.search(r"[=\s]", words[0])  # unlike `KEY=X`, or a quoted command
        name = words[0] if is_one_name else without_secrets(words[0].split())
        raise ProfilerError(f"there is no {kind} {name}")
    if unbuffered:
        os.environ["PYTHONUNBUFFERED"] = "1"
    return [program, *words[1:]]


def run(
    command: Sequence[str],
    folder: Path,
    options: Options,
    gives_streams: bool = False,
    on_start: Callable[[int], None] = lambda pid: None,
) -> tuple[int, bool]:
    """Runs the job. Returns its status, and whether any of its processes was recorded."""
    from profiler import directory

    options = options._replace(directory=str(folder), command_pid=os.getpid())
    options = options._replace(job_launch=clock(), job_program=command[0])
    job = system.Job(command, environment(options), gives_streams, on_start)
    try:
        pid, status = system.run_job(job)
    except OSError as error:
        directory.remove_if_unused(folder)
        raise ProfilerError(f"cannot run {command[0]}: {error.strerror}") from error
    from paddle_compile_hooks.shared.records import Exit  # the job need not wait for it

    is_recorded = directory.conclude(folder, Exit(pid, status))
    directory.remove_if_unused(folder)
    return status, is_recorded


def become(command: Sequence[str], options: Options) -> NoReturn:
    """Replaces this process by the job."""
    try:
        system.become(command, environment(options))
    except OSError as error:
        raise ProfilerError(f"cannot run {command[0]}: {error.strerror}") from error


def environment(options: Options) -> dict[str, str]:
    """Returns our environment, with what makes each Python of the job start our hooks."""
    path = os.path.join(HOOKS_ROOT, "bootstrap", "path"), os.environ.get("PYTHONPATH")
    return {**os.environ, **options.variables(), "PYTHONPATH": os.pathsep.join(filter(None, path))}


def require_paddle(other_way: str = "") -> None:
    """Raises an error that says how to get Paddle, if our own Python lacks it."""
    if importlib.util.find_spec("paddle") is None:
        raise ProfilerError(
            f"Paddle is not installed for {sys.executable}; install your build of it, or this "
            f"package's cpu extra{other_way}"
        )


def _is_python_script(path: Path) -> bool:
    if path.is_dir():
        return (path / "__main__.py").exists()
    if not os.access(path, os.R_OK) or path.suffix.lower() in (".sh", ".bat", ".cmd", ".exe"):
        return False
    if path.suffix == ".py" or not (path.is_file() and os.access(path, os.X_OK)):
        return True
    with open(path, "rb") as file:
        return not _NOT_FOR_OUR_PYTHON.match(file.readline(200))
