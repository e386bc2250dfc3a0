"""Follows one rank from stage to stage, by the lines that Paddle prints on its way."""

from __future__ import annotations

import re
from typing import Iterator, Match

from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.wording import counted, duration
from profiler.explain.clock import clock, seconds_between
from profiler.explain.predictor import PredictorStart
from profiler.failures import stages
from profiler.failures.marks import MILESTONES, Kind, Record

MOVED_ON_LINES = 8  # more than a reporter writes under a pasted log

_FAILURES = (Kind.EXCEPTION, Kind.MESSAGE, Kind.OP, Kind.SIGNAL, Kind.SIGNAL_THEN_STACK)
_STOPPED_FROM_OUTSIDE = re.compile(r"KeyboardInterrupt|Termination|SIGTERM|Summary")
_OWN_LINE = re.compile(r"\n *[^\s-]")  # a pass starts its lines with dashes
_CONNECTING_FILE = re.compile(r"tcp_|gen_comm_id")

LONG_WAIT_SECONDS = 30.0  # ranks that start together find each other sooner
MAX_PEERS = 8

_ADDRESS = re.compile(r"[\w.-]{1,100}:\d{1,5}")
_PEER_ADVICE = (
    "Read that peer's own log first: it may have failed, or still be compiling. If it is running, "
    "check that every machine was given the same endpoints, that the port is free and open "
    "(`nc -z HOST PORT`), and that no proxy is set for these hosts."
)


class Progress:
    def __init__(self) -> None:
        self.went_on = False  # to a step or a pass, since the last failure
        self.failed_in_pass: str | None = None
        self._stage: str | None = None
        self._predictor = PredictorStart()
        self._peers = _PeerWait()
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
        """Ends each wait at a failure, since a job that failed did not hang."""
        self._stage, self.went_on = self.stage, False
        self._peers.end()
        if self._predictor.current:
            self.failed_in_pass = self._predictor.unfinished
            self._predictor.end()

    def _read_milestone(self, kind: Kind, mark: Match[str]) -> None:
        if kind in MILESTONES:
            self.failed_in_pass = None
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


class _PeerWait:
    """A job's attempts to reach its peers, from a first retry until it prints something else."""

    def __init__(self) -> None:
        self._retries = 0
        self._peers: dict[str, None] = {}
        self._first: Match[str] | None = None
        self._seconds = 0.0
        self._longest: Finding | None = None  # of the waits that ended

    def retry(self, peers: str, stamp: Match[str] | None) -> None:
        self._retries += 1
        for address in _ADDRESS.findall(peers):
            if len(self._peers) < MAX_PEERS:
                self._peers[address] = None
        if stamp:
            self._first = self._first or stamp
            self._seconds = round(seconds_between(clock(self._first), clock(stamp)), 6)

    def end(self) -> None:
        if not self._retries:
            return
        longest = self._longest.seconds if self._longest else None
        if self._seconds >= (longest or LONG_WAIT_SECONDS):
            self._longest = self._finding(f"The job waited at least {duration(self._seconds)} for")
        self._retries, self._peers, self._first, self._seconds = 0, {}, None, 0.0

    def findings(self) -> Iterator[Finding]:
        if self._retries:
            yield self._finding("The log ends while the job waits for")
        elif self._longest:
            yield self._longest

    def _finding(self, opening: str) -> Finding:
        peers = "its peers"
        if self._peers:
            peers = f"the peer{'s' if len(self._peers) > 1 else ''} at {', '.join(self._peers)}"
        span = f" Those with a time stamp span {duration(self._seconds)}." if self._seconds else ""
        return Finding(
            kind=SLOW,
            rule="waiting",
            title=f"{opening} {peers}",
            evidence=f"The log has {counted(self._retries, 'attempt')} with no answer.{span}",
            advice=_PEER_ADVICE,
            seconds=self._seconds or None,
            count=self._retries,
        )
