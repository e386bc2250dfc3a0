"""Hazards. The job has found them already, since it had to warn before the op ran."""

from __future__ import annotations

from typing import Iterator

from profiler.analysis.case import Accusation, Case
from profiler.analysis.findings import HAZARD, Finding


def detect(case: Case) -> Iterator[Accusation]:
    for hazard in case.build.process.hazards:
        yield Accusation(Finding(kind=HAZARD, **hazard._asdict()))
