"""`[run] script.py`: starts the job, and reports when it has ended."""

from __future__ import annotations

import argparse
from pathlib import Path

from paddle_compile_hooks import faults
from paddle_compile_hooks.options import SAMPLERS, STOP_POINTS, rank
from paddle_compile_hooks.prelude import process_start
from profiler import reports
from profiler.capture import directory
from profiler.cli import child, fail_on, job
from profiler.settings import checked_options

SUMMARY = "Runs a script or any command, and finds what keeps its Paddle job from its first result."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s [options] {job.USAGE} [arguments]"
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
    options = checked_options(
        args.only_fix or args.fix, args.skip_fix, args.stop_after, args.sampler, args.native,
        args.gpu_arch, args.quiet, args.cpp,
    )  # fmt: skip
    command = job.command_of(args.target, args.is_module, args.unbuffered)
    folder = directory.prepare(args.output, rank())
    status, is_recorded = job.run(command, folder, options._replace(command_launch=process_start()))
    failure = _report(folder if is_recorded else None, args)
    return child.exit_like(status or failure)


def _report(folder: Path | None, args: argparse.Namespace) -> int:
    """A failure here must not hide the script's own status, nor pass a check that was asked for."""
    if folder is None:
        faults.say(job.NOTHING_RECORDED)
    else:
        with faults.contained("writing the reports"):
            return fail_on.status(args.fail_on, reports.publish(folder, args.quiet).findings)
    return fail_on.FAILED_STATUS if args.fail_on else 0
