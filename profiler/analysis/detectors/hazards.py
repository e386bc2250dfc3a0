"""Hazards. The job has found them already, since it had to warn before the op ran."""

from __future__ import annotations

from typing import Iterator

from profiler.analysis.detectors.case import Case
from profiler.analysis.findings import HAZARD, Finding


def detect(case: Case) -> Iterator[Finding]:
    for hazard in case.process.hazards:
        yield Finding(kind=HAZARD, **{k: v for k, v in hazard._asdict().items() if k != "key"})
