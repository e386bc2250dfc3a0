"""`diff BEFORE AFTER`."""

from __future__ import annotations

import argparse
from pathlib import Path

from profiler import reports
from profiler.cli import output
from profiler.compare.comparison import Comparison
from profiler.reports import diff


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="BEFORE", help="the folder of one run")
    parser.add_argument("after", metavar="AFTER", help="the folder of the other")
    output.add_option(parser)


def run(args: argparse.Namespace) -> int:
    names = args.before, args.after
    comparison = Comparison(*(reports.load(Path(name)) for name in names))
    folder = output.prepare(args.output)
    files = {
        folder / "diff.json": diff.as_json(comparison),
        folder / "diff.html": diff.as_html(comparison, names),
    }
    output.publish(diff.digest(comparison, names), files)
    return 0
