"""`[run] script.py`: starts real Python on the script, and reports when it has ended."""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
from pathlib import Path

from paddle_compile_hooks import faults
from paddle_compile_hooks.options import ENVIRONMENT_VARIABLE, SAMPLERS, STOP_POINTS, Options, rank
from paddle_compile_hooks.origins import HOOKS_ROOT
from profiler import capture, reports
from profiler.capture import directory
from profiler.cli import child, fail_on
from profiler.errors import ProfilerError
from profiler.settings import checked_options

SUMMARY = "Runs a script, and finds what makes its Paddle graph slow to compile."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (script.py | -m module) [arguments]"
    add = parser.add_argument
    add("-o", "--output", metavar="DIR", help="where the reports go; by default a new folder here")
    add("--fix", action="store_true", help="remove the known stalls; the program stays the same")
    add(
        "--only-fix",
        metavar="NAME",
        action="append",
        default=[],
        help="apply just this fix; repeatable",
    )
    add(
        "--skip-fix",
        metavar="NAME",
        action="append",
        default=[],
        help="leave this fix out; repeatable",
    )
    add("--stop-after", choices=STOP_POINTS, help="end the script there, and report")
    add("--sampler", choices=SAMPLERS, default=SAMPLERS[0])
    add("--native", action="store_true", help="sample C++ frames too; this slows the job")
    add("--no-cpp", dest="cpp", action="store_false", help="leave out the C++ layer and its fixes")
    add("--gpu-arch", metavar="X.Y", help="check the graph against this compute capability")
    fail_on.add_option(parser)
    add("--quiet", action="store_true", help="print only hazards and warnings")
    add("-u", dest="unbuffered", action="store_true", help="as for python")
    add("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
    add("target", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    target = args.target[1:] if args.target[:1] == ["--"] else args.target
    options = checked_options(
        args.only_fix or args.fix, args.skip_fix, args.stop_after, args.sampler, args.native,
        args.gpu_arch, args.quiet, args.cpp,
    )  # fmt: skip
    check_target(target, args.is_module)
    folder = directory.prepare(args.output, rank())
    options = options._replace(directory=str(folder), command_pid=os.getpid())
    command = [sys.executable, *["-u"] * args.unbuffered, *["-m"] * args.is_module, *target]
    status = child.run(command, job_environment(options))
    failure = _report(folder, args)
    return child.exit_like(status or failure)


def check_target(target: list[str], is_module: bool) -> None:
    if not target:
        raise ProfilerError("name a script to run, or -m and a module (see --help)")
    if not is_module and not os.path.exists(target[0]):
        raise ProfilerError(f"there is no script {target[0]}")
    beside_script = Path("." if is_module else os.path.dirname(target[0]), "paddle").is_dir()
    if not beside_script and importlib.util.find_spec("paddle") is None:
        raise ProfilerError(
            f"Paddle is not installed for {sys.executable}; install your build of it, "
            "or this package's cpu extra"
        )


def job_environment(options: Options) -> dict[str, str]:
    path = filter(None, (os.path.join(HOOKS_ROOT, "bootstrap"), os.environ.get("PYTHONPATH")))
    return {
        **os.environ,
        ENVIRONMENT_VARIABLE: options.dumps(),
        "PYTHONPATH": os.pathsep.join(path),
    }


def _report(folder: Path, args: argparse.Namespace) -> int:
    """A failure here must not hide the script's own status, nor pass a check that was asked for."""
    with faults.contained("writing the reports"):
        processes = capture.process_folders(folder)
        if not processes:
            faults.say("nothing was recorded: the script did not import Paddle")
            directory.remove_if_unused(folder)
            return 0
        directory.wait_for_sidecars([p for p in processes if directory.has_died_here(p)])
        return fail_on.status(args.fail_on, reports.publish(folder, args.quiet).findings)
    return fail_on.FAILED_STATUS if args.fail_on else 0
