"""Follows one rank from stage to stage, by the lines that Paddle prints on its way."""

from __future__ import annotations

import re
from typing import Match

from profiler.analysis.findings import Finding
from profiler.explain import stages
from profiler.explain.marks import Kind
from profiler.explain.peers import PeerWait
from profiler.explain.predictor_start import PredictorStart
from profiler.explain.records import Record

MOVED_ON_LINES = 8  # more than a reporter writes under a pasted log

_FAILURES = (Kind.EXCEPTION, Kind.MESSAGE, Kind.OP, Kind.SIGNAL, Kind.SIGNAL_THEN_STACK)
_STOPPED_FROM_OUTSIDE = re.compile(r"KeyboardInterrupt|Termination|SIGTERM|Summary")
_OWN_LINE = re.compile(r"\n *[^\s-]")  # a pass starts its lines with dashes
_CONNECTING_FILE = re.compile(r"tcp_|gen_comm_id")


class Progress:
    def __init__(self) -> None:
        self.went_on = False  # to a step or a pass, since the last failure
        self._stage: str | None = None
        self._predictor = PredictorStart()
        self._peers = PeerWait()
        self._line: Match[str] | None = None  # the stamp of the line being read, if it has one

    @property
    def stage(self) -> str | None:
        running = self._predictor.current
        return f"{stages.OPTIMISING}, in the pass {running}" if running else self._stage

    def read(self, record: Record) -> None:
        kind, mark, tail = record
        if kind is Kind.GLOG:
            self._predictor.read_stamp(mark)
            if not _CONNECTING_FILE.search(mark["file"]):
                self._peers.end()
        elif kind is Kind.RETRY:
            self._stage = stages.CONNECTING
            self._peers.retry(mark.groupdict().get("peers", ""), self._line)
        elif kind in _FAILURES:
            if not _STOPPED_FROM_OUTSIDE.search(mark[0]):
                self._stop()
        else:
            self._read_milestone(kind, mark)
        if kind in (Kind.RETRY, Kind.PASS) and len(_OWN_LINE.findall(tail)) > MOVED_ON_LINES:
            self._stage = None
            self._peers.end()
            self._predictor.lose_track()
        self._line = mark if kind is Kind.GLOG and "\n" not in tail else None

    def findings(self) -> list[Finding]:
        return [*self._predictor.findings(), *self._peers.findings()]

    def _stop(self) -> None:
        """A job that failed did not hang."""
        self._stage, self.went_on = self.stage, False
        self._peers.end()
        if self._predictor.current:
            self._predictor.end()

    def _read_milestone(self, kind: Kind, mark: Match[str]) -> None:
        if kind is Kind.PASS:
            self._predictor.begin_pass(mark["name"], is_pir="PIR" in mark[0])
        elif kind is Kind.ENGINE:
            self._predictor.begin_engine(self._line)
        elif kind is Kind.PREDICTOR_READY:
            self._predictor.end()
            self._stage = stages.OPTIMISED
        elif kind is Kind.CONNECTED:
            self._stage = stages.CONNECTED
        elif kind is Kind.EXECUTOR:
            self._stage = stages.EXECUTING
        elif kind is Kind.STEP:
            self._predictor.end()
            self._stage = stages.STEPPING
        else:
            return
        self.went_on = kind in (Kind.STEP, Kind.PASS) or self.went_on
        self._peers.end()
