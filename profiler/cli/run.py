"""`[run] script.py`: starts the job, and reports when it has ended."""

from __future__ import annotations

import argparse
from pathlib import Path

from paddle_compile_hooks import faults
from paddle_compile_hooks.shared.options import rank
from paddle_compile_hooks.start.prelude import process_start
from profiler import directory, reports
from profiler.cli import child, fail_on, job

SUMMARY = "Runs a script or any command, and finds what keeps its Paddle job from its first result."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s [options] {job.USAGE} [arguments]"
    add = parser.add_argument
    add("-o", "--output", metavar="DIR", help="where the reports go; by default a new folder here")
    job.add_options(parser)
    fail_on.add_option(parser)
    add("--quiet", action="store_true", help="print only hazards and warnings")


def run(args: argparse.Namespace) -> int:
    options = job.options_of(args, args.quiet)
    command = job.command_of(args.target, args.is_module, args.unbuffered)
    folder = directory.prepare(args.output, rank())
    options = options._replace(command_launch=process_start())
    status, is_recorded = job.run(command, folder, options, gives_streams=True)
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
