"""The `--fail-on` option."""

from __future__ import annotations

import argparse
from typing import Sequence

from paddle_compile_hooks import faults
from profiler.analysis.findings import KINDS, Finding

FAILED_STATUS = 3


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on",
        metavar="KIND",
        action="append",
        choices=KINDS,
        default=[],
        help=f"exit with status {FAILED_STATUS} on such a finding: {', '.join(KINDS)}; repeatable",
    )


def status(kinds: Sequence[str], findings: Sequence[Finding]) -> int:
    matched = sorted({finding.kind for finding in findings if finding.kind in kinds})
    if not matched:
        return 0
    faults.say(f"failing, since there is a finding of kind {' and '.join(matched)}")
    return FAILED_STATUS
