"""A finding: one cause, with its evidence and its remedy."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Iterable, NamedTuple, Sequence

from profiler.analysis.time.intervals import seconds_in
from profiler.analysis.time.slices import Slice
from profiler.capture.model import Frame, Stack

HAZARD = "hazard"
SUPERLINEAR = "superlinear"
REPEATED_WORK = "repeated-work"
SLOW = "slow"
KINDS = (HAZARD, SUPERLINEAR, REPEATED_WORK, SLOW)

COLLECTION_RULE, GRAPH_BREAK_RULE, RECOMPILE_RULE = "garbage-collection", "graph-break", "recompile"
FIRST_RUN_RULE, UNROLLED_RULE = "first-run", "unrolled-loop"
IMPORT_RULE, FIRST_STEP_RULE, TRANSLATION_RULE = "import", "first-step", "translation"
UNUSED_RULE, CACHE_RULE = "unused-predictor", "cache"


class SourceLine(NamedTuple):
    number: int
    text: str
    seconds: float | None  # sampled on this line, callees included


class Plot(NamedTuple):
    """Evidence as a picture."""

    style: str  # "points", "line" or "bars"
    x_label: str
    y_label: str
    points: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Finding:
    kind: str
    title: str
    evidence: str
    advice: str
    rule: str | None = None
    phase: str | None = None  # its name for people
    seconds: float | None = None
    culprit: Frame | None = None
    user_site: Frame | None = None
    fix: str | None = None  # the name of the fix that removes it
    count: int | None = None  # how often it happened
    last_op: str | None = None  # the last op built before it
    path: Stack = ()  # from the user's line down to the culprit
    cited: tuple[Frame, ...] = ()  # the lines that the evidence names
    source: tuple[SourceLine, ...] = ()
    plot: Plot | None = None
    processes: tuple[str, ...] = ()  # where it was found, the slowest first
    slices: Sequence[Slice] = field(default=(), compare=False, repr=False)  # that it claims

    @property
    def is_compiling(self) -> bool:
        """Whether its seconds are compile time."""
        return all(each.is_compile_time for each in self.slices)

    def with_slices(self, slices: Iterable[Slice]) -> Finding:
        ordered = sorted(slices)
        return replace(self, slices=ordered, seconds=seconds_in(ordered))

    def to_json(self) -> dict[str, Any]:
        """The form that `report.json` and `explain --json` share."""
        return {
            "kind": self.kind,
            "rule": self.rule,
            "title": self.title,
            "phase": self.phase,
            "seconds": self.seconds,
            "culprit": frame_json(self.culprit),
            "user_site": frame_json(self.user_site),
            "evidence": self.evidence,
            "advice": self.advice,
            "fix": self.fix,
            "count": self.count,
            "last_op": self.last_op,
            "processes": list(self.processes),
        }


def frame_json(frame: Frame | None) -> dict[str, Any] | None:
    if frame is None:
        return None
    return {"file": frame.file, "line": frame.line, "function": frame.function}


def rank_of(finding: Finding) -> tuple[bool, float]:
    """The key that sorts hazards first, and then the costliest."""
    return finding.kind != HAZARD, -(finding.seconds or 0)
