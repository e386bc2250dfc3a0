"""The `--fail-on` option."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Sequence

if TYPE_CHECKING:
    from profiler.analysis.findings import Finding

FAILED_STATUS = 3


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on",
        metavar="KIND",
        action="append",
        type=_kind,
        default=[],
        help=f"exit with status {FAILED_STATUS} on such a finding, such as hazard; repeatable",
    )


def _kind(given: str) -> str:
    from profiler.analysis.findings import KINDS  # too slow to import for every launch

    if given not in KINDS:
        raise argparse.ArgumentTypeError(f"the kinds are {', '.join(KINDS)}, not {given!r}")
    return given


def status(kinds: Sequence[str], findings: Sequence[Finding]) -> int:
    from paddle_compile_hooks.runtime import faults  # too slow to import for every launch

    matched = sorted({finding.kind for finding in findings if finding.kind in kinds})
    if not matched:
        return 0
    faults.say(f"failing, since there is a finding of kind {' and '.join(matched)}")
    return FAILED_STATUS
