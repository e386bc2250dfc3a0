"""Follows a predictor through its passes, and finds where it was slow or stopped.

Paddle announces a pass without a time stamp. So the time between two of its stamped lines can only
be given to all the passes that ran between them.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Iterator, Match

from paddle_compile_hooks.shared import origins
from paddle_compile_hooks.shared.known_stalls import REMEDIES
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.wording import counted, duration
from profiler.capture.model import CPP, Frame
from profiler.explain.building import CONFIRM_ADVICE, OTHER_PAUSE_SECONDS
from profiler.explain.clock import clock, seconds_between

MAX_PASSES = 500

_PREDICTOR_FILE = re.compile(
    r"pass|predictor|executor|interpreter|pattern|statistics|engine|tensorrt"
)
_LAST_ANALYSIS = "ir_graph_to_program_pass"
_LAST_PIR = "inplace_pass"
_LIST_OF_PASSES = "ir_analysis_pass"
_TENSORRT_PASS = "tensorrt_subgraph_pass"
_TENSORRT_ADVICE = (
    "Building an engine can take many minutes. Build it once and keep it: give "
    "`config.enable_tensorrt_engine` the argument `use_static=True`, and let the job write to the "
    "model's folder. A larger `min_subgraph_size` makes fewer engines."
)
_IF_NOT_CUT = "If the job printed nothing more, it was still there. A cut log does not show that."


@dataclass
class _Spent:
    seconds: float = 0.0
    shared_with: int = 0  # the other passes that ran in that time


class PredictorStart:
    def __init__(self) -> None:
        self.current: str | None = None  # the pass that is running
        self._is_ready = False
        self._is_pir = False
        self._engines = 0
        self._spent: dict[str, _Spent] = {}
        self._stamp: Match[str] | None = None  # the last one since the passes began
        self._since_stamp = 0  # passes begun
        self._builds_engine = False  # since the last stamp

    def begin_pass(self, name: str, is_pir: bool) -> None:
        self.current, self._is_pir, self._is_ready = name, is_pir, False
        self._since_stamp += name != _LIST_OF_PASSES

    def begin_engine(self, stamp: Match[str] | None) -> None:
        """Notes a TensorRT engine. One built during a run has no line for its end, and no time."""
        if not self._is_ready:
            self.current, self._builds_engine = _TENSORRT_PASS, True
            self._engines += 1
            self._stamp = self._stamp or stamp  # for an excerpt that starts on this line

    def end(self) -> None:
        self.current, self._stamp, self._is_ready, self._builds_engine = None, None, True, False

    def lose_track(self) -> None:
        """Forgets the running pass: the job printed much else, so it is not stuck there."""
        self.current = None

    def read_stamp(self, stamp: Match[str]) -> None:
        if not self.current or not _PREDICTOR_FILE.search(stamp["file"]):
            return
        before, self._stamp = self._stamp, stamp
        if before and before["thread"] == stamp["thread"]:
            seconds = seconds_between(clock(before), clock(stamp))
            if self._builds_engine:
                self._charge(_TENSORRT_PASS, seconds, 0)
            elif self.current == _TENSORRT_PASS:  # but no engine's time
                self._charge(_LIST_OF_PASSES, seconds, self._since_stamp)
            else:
                self._charge(self.current, seconds, self._since_stamp)
        self._since_stamp, self._builds_engine = 0, False

    @property
    def unfinished(self) -> str | None:
        """The running pass. Without glog's lines, nothing follows the last of a healthy start."""
        is_last = self.current == _LAST_ANALYSIS or (self.current == _LAST_PIR and not self._stamp)
        return None if is_last else self.current

    def findings(self) -> Iterator[Finding]:
        unfinished = self.unfinished
        slow = [name for name, spent in self._spent.items() if spent.seconds >= OTHER_PAUSE_SECONDS]
        for name in dict.fromkeys([*slow, *filter(None, [unfinished])]):
            spent = self._spent[name] if name in slow else None
            describe = self._engine_build if name == _TENSORRT_PASS else self._pass
            title, evidence, advice = describe(name, spent)
            if name == unfinished:
                evidence = f"{evidence} The predictor is not ready yet. {_IF_NOT_CUT}".lstrip()
            yield Finding(
                kind=SLOW,
                rule="tensorrt-build" if name == _TENSORRT_PASS else "predictor-pass",
                title=title,
                evidence=evidence,
                advice=advice,
                phase="predictor",
                culprit=Frame(CPP, 0, name, origins.NATIVE),
                seconds=round(spent.seconds, 6) if spent else None,
            )

    def _charge(self, name: str, seconds: float, shared_with: int) -> None:
        if name in self._spent or len(self._spent) < MAX_PASSES:
            spent = self._spent.setdefault(name, _Spent())
            if seconds > spent.seconds:  # the longest stretch decides how sure the blame is
                spent.shared_with = shared_with
            spent.seconds += seconds

    def _engine_build(self, name: str, spent: _Spent | None) -> tuple[str, str, str]:
        begun = f"The log shows the start of {counted(self._engines, 'TensorRT engine')}."
        if not spent:
            title = "The log ends while the model is converted for TensorRT"
            return title, begun if self._engines else "", _TENSORRT_ADVICE
        return (
            f"Building TensorRT engines likely took {duration(spent.seconds)}",
            f"{begun} The time runs from each start to the predictor's next time stamp.",
            _TENSORRT_ADVICE,
        )

    def _pass(self, name: str, spent: _Spent | None) -> tuple[str, str, str]:
        advice = " ".join([f"{CONFIRM_ADVICE} That measures each pass.", *self._remedies(name)])
        if not spent:
            return f"The log ends in the predictor's pass {name}", "", advice
        took = duration(spent.seconds)
        if not spent.shared_with:
            evidence = "The time lies between time stamps within that pass."
            return f"The predictor's pass {name} took at least {took}", evidence, advice
        others = counted(spent.shared_with, "earlier step")
        return (
            f"The predictor spent {took} in its passes, up to and including {name}",
            f"A pass has no time stamp, so that time is shared with {others}.",
            advice,
        )

    def _remedies(self, name: str) -> Iterator[str]:
        release = (3, 0) if self._is_pir else (2, 0)  # the log tells only the generation
        for remedy in REMEDIES:
            if remedy.since <= release < remedy.before and re.fullmatch(remedy.about, name):
                yield remedy.advice.format(name=name)
