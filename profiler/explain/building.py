"""Follows the ops that each thread builds in a `GLOG_v` log, and finds the stalls between them."""

from __future__ import annotations

import re
from collections import Counter, deque
from dataclasses import dataclass, replace
from typing import Collection, Iterator, Match, NamedTuple

from paddle_compile_hooks.shared import origins
from paddle_compile_hooks.shared.known_stalls import BY_NAME
from profiler.analysis.detectors.advice import FIX_ADVICE
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.wording import counted, duration
from profiler.capture.model import Frame
from profiler.explain.gaps import seconds_between
from profiler.failures.failure import snake_case
from profiler.failures.marks import Record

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

CLIP_PAUSE_SECONDS = 0.5
OTHER_PAUSE_SECONDS = 5.0  # a shorter one may be an import
CONFIRM_ADVICE = "To confirm it, run the job as `paddle-compile-prof script.py`."

_NUMBER = re.compile(r"elementwise_mul_(\d{1,9})")
_CLIP = BY_NAME["clip-rescan"]
_FILE, _FUNCTION, _ = _CLIP.places[0].replace("base/", "paddle/fluid/").split(":")
_RESCAN = Frame(_FILE, _CLIP.line, _FUNCTION, origins.PADDLE)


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
    """The ops that one thread builds."""

    def __init__(self, stamp: Match[str]) -> None:
        self.ops = 0
        self.seconds = 0.0  # from the first op to the last
        self.types: Counter[str] = Counter()
        self.series: list[Series] = []
        self.gaps: list[Gap] = []
        self.last: Series | None = None  # None once the program runs
        self._recent: deque[str] = deque(maxlen=len(_CLIP_SCALE_OPS))
        self._stamp = stamp
        self._elapsed = 0.0
        self._silence = 0.0  # the longest since the last op

    def read(self, stamp: Match[str], line: Match[str] | None) -> None:
        step, self._stamp = seconds_between(self._stamp, stamp), stamp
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

    def finish(self, failed_ops: Collection[str | None]) -> Iterator[Finding]:
        """Ends the last series, and yields the stalls."""
        last = self.last
        if last:
            self._keep_series(last)
            if last.clips:
                self._keep_gap(last)
        for seconds, after in self.gaps:
            if after.clips and seconds >= CLIP_PAUSE_SECONDS:
                yield _clip_rescan(after, seconds)
            elif seconds >= OTHER_PAUSE_SECONDS:
                yield _pause(after, seconds)
        if last and last.clips and last.op not in failed_ops:
            yield _clip_rescan(last, None)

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


def follow(threads: dict[str, Timeline], record: Record) -> None:
    """Gives a glog line to its thread's timeline, which begins with the first op."""
    thread, line = record.mark["thread"], _LINE.match(record.tail)
    if line and thread not in threads and len(threads) < MAX_THREADS:
        threads[thread] = Timeline(record.mark)
    if thread in threads:
        threads[thread].read(record.mark, line)


def _parameters(series: Series) -> str:
    """Returns how many are clipped, in words. The outputs' numbers count what a paste left out."""
    first, last = (_NUMBER.match(name or "") for name in (series.first_output, series.last_output))
    if not (first and last):
        return ("" if series.whole else "at least ") + counted(series.length, "parameter")
    if series.whole:
        return counted(int(last[1]) - int(first[1]) + 1, "parameter")
    return "about " + counted(int(last[1]) + 1, "parameter")


def _clip_rescan(series: Series, seconds: float | None) -> Finding:
    silence = "stops" if seconds is None else f"is silent for {duration(seconds)}"
    return Finding(
        kind=SLOW,  # a log has one size, so it cannot show growth
        rule=_CLIP.name,
        title=f"Gradient clipping likely rescans the graph for each of {_parameters(series)}",
        evidence=(
            f"The log {silence} after {series.last_output or series.op}. Global-norm clipping "
            "builds one such op for each parameter. What comes next in Paddle 1.7 is a loop that "
            "builds no op and logs nothing. The log fits that stall, but does not show what ran."
        ),
        advice=(
            f"{CONFIRM_ADVICE} If it names {_FUNCTION}, the job is not hung, only slow. "
            f"{_CLIP.cause} {FIX_ADVICE}"
        ),
        phase="optimizer",
        seconds=seconds,
        culprit=_RESCAN,
        fix=_CLIP.name,
        last_op=series.op,
    )


def _pause(series: Series, seconds: float) -> Finding:
    output = f", which made {series.last_output}" if series.last_output else ""
    return Finding(
        kind=SLOW,
        title=f"No op was built for {duration(seconds)} after {series.op}",
        evidence=(
            f"The log is silent after {counted(series.length, f'{series.op} op')}{output}, and "
            "then the build continues. The log does not show what ran in that time."
        ),
        advice="Run the job as `paddle-compile-prof script.py` to see the line that took the time.",
        seconds=seconds,
        last_op=series.op,
    )
