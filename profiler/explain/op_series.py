"""Follows the ops that each thread builds in a `GLOG_v` log, and the silences between them."""

from __future__ import annotations

import re
from collections import Counter, deque
from dataclasses import dataclass, replace
from typing import Match, NamedTuple

from profiler.explain.clock import clock, seconds_between
from profiler.explain.failure import snake_case
from profiler.explain.records import Record

MAX_THREADS = 1024
MAX_OP_TYPES = 500
KEPT = 5  # series and gaps, the longest of each

_LINE = re.compile(
    r"""\s*(?:
      CompileTime\s+infer\s+shape\s+on\s+(?P<op>[a-z_][a-z\d_]{0,79})
    | Start\s+build\s+(?P<pir_op>\w{1,80}?)Op(?![a-z])
    | From\s+\[(?P<inputs>[^\]]*)\]\s+to\s+\[(?P<output>[^\],]{0,200})
    )""",
    re.VERBOSE,
)
_EXECUTOR_FILE = re.compile(r"executor|interpreter")
_RUN_OPS = ("feed", "fetch", "fetch_v2")  # the executor adds these, long after the build
_CLIP_SCALE_OPS = ["elementwise_max", "elementwise_div", "elementwise_mul"]


@dataclass
class Series:
    """Ops of one type in a row."""

    op: str
    length: int = 1
    first_output: str | None = None
    last_output: str | None = None
    clips: bool = False  # these are the products of global-norm clipping in Paddle 1.x
    whole: bool = False  # and the log has the first of them


class Gap(NamedTuple):
    seconds: float
    after: Series


class Timeline:
    """One thread's build."""

    def __init__(self, rank: str, stamp: Match[str]) -> None:
        self.rank = rank
        self.ops = 0
        self.seconds = 0.0  # from the first op to the last
        self.types: Counter[str] = Counter()
        self.series: list[Series] = []
        self.gaps: list[Gap] = []
        self.last: Series | None = None  # None once the program runs
        self._recent: deque[str] = deque(maxlen=len(_CLIP_SCALE_OPS))
        self._stamp = clock(stamp)
        self._elapsed = 0.0
        self._silence = 0.0  # the longest since the last op

    def read(self, stamp: Match[str], line: Match[str] | None) -> None:
        now = clock(stamp)
        step = seconds_between(self._stamp, now)
        self._stamp = now
        self._elapsed += step
        self._silence = max(self._silence, step)
        if line is None:
            if self.last and _EXECUTOR_FILE.search(stamp["file"]):
                self._end_series(built_on=False)
        elif line["op"] in _RUN_OPS:
            self._end_series(built_on=False)
        elif line["inputs"] is None:
            self._add_op(line["op"] or snake_case(line["pir_op"]))
        else:
            self._add_operands(line["inputs"], line["output"])

    def finish(self) -> None:
        if self.last:
            self._keep_series(self.last)
            if self.last.clips:
                self._keep_gap(self.last)

    def _add_op(self, op: str) -> None:
        self.ops += 1
        self.seconds = self._elapsed
        if op in self.types or len(self.types) < MAX_OP_TYPES:
            self.types[op] += 1
        self._recent.append(op)
        if self.last and self.last.op == op:
            self._keep_gap(self.last, series_ended=False)
            self.last.length += 1
        else:
            self._end_series(built_on=True)
            # 2.x takes the norms with one op, and clips without the rescan.
            clips = list(self._recent) == _CLIP_SCALE_OPS and "squared_l2_norm" not in self.types
            self.last = Series(op, clips=clips, whole=clips)
        self._silence = 0.0

    def _add_operands(self, inputs: str, output: str) -> None:
        clips = (
            output.startswith("elementwise_mul")
            and "@GRAD" in inputs
            and "elementwise_div" in inputs
        )
        if clips and not self.ops:  # the excerpt starts in the midst of an op's lines
            self._add_op("elementwise_mul")
        if self.last:
            self.last.first_output = self.last.first_output or output
            self.last.last_output = output
            # 2.x scales a gradient in place.
            self.last.clips = (clips or self.last.clips) and "@GRAD" not in output

    def _end_series(self, built_on: bool) -> None:
        if self.last:
            self._keep_series(self.last)
            if built_on:
                self._keep_gap(self.last)
        self.last = None

    def _keep_series(self, series: Series) -> None:
        if len(self.series) < KEPT or series.length > self.series[-1].length:
            self.series = sorted([*self.series, series], key=lambda s: -s.length)[:KEPT]

    def _keep_gap(self, after: Series, series_ended: bool = True) -> None:
        if len(self.gaps) < KEPT or self._silence > self.gaps[-1].seconds:
            gap = Gap(self._silence, replace(after, clips=after.clips and series_ended))
            self.gaps = sorted([*self.gaps, gap], key=lambda g: -g.seconds)[:KEPT]


class Timelines:
    """Sorts glog lines by thread. A thread is followed from its first op."""

    def __init__(self) -> None:
        self._threads: dict[tuple[str, str], Timeline] = {}

    def read(self, rank: str, record: Record) -> None:
        key = rank, record.mark["thread"]
        line = _LINE.match(record.tail)
        if line and key not in self._threads and len(self._threads) < MAX_THREADS:
            self._threads[key] = Timeline(rank, record.mark)
        if key in self._threads:
            self._threads[key].read(record.mark, line)

    def finish(self) -> list[Timeline]:
        for timeline in self._threads.values():
            timeline.finish()
        return [timeline for timeline in self._threads.values() if timeline.ops]
