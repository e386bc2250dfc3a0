"""Where `scale` and `diff` put their reports, which belong to no one capture."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Mapping

from paddle_compile_hooks.shared.records import CAPTURE_FOLDER
from profiler import directory, reports
from profiler.reports.digest import Digest
from profiler.reports.escaping import one_line
from profiler.reports.terminal import make_console


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="DIR", help="where the reports go; by default a new folder here"
    )


def prepare(given: str | None) -> Path:
    """Makes the folder ready. A capture that it holds stays where it is."""
    if given and Path(given, directory.MARKER_FILE).exists():
        return Path(given).absolute()
    folder = directory.prepare(given)
    (folder / CAPTURE_FOLDER).rmdir()
    return folder


def publish(digest: Digest, files: Mapping[Path, str]) -> None:
    for path, text in files.items():
        reports.write(path, text)
    console = make_console(sys.stdout)
    digest.print(console)
    page = next(path for path in files if path.suffix == ".html")
    console.print(f"\nReports: {one_line(str(page))}", soft_wrap=True)
