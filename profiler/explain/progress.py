"""Follows one rank from stage to stage, by the lines that Paddle prints on its way."""

from __future__ import annotations

import re
from typing import Iterator, Match

from paddle_compile_hooks.shared import origins
from paddle_compile_hooks.shared.known_stalls import REMEDIES
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.wording import counted, duration
from profiler.capture.model import CPP, Frame
from profiler.explain.building import CONFIRM_ADVICE, OTHER_PAUSE_SECONDS
from profiler.explain.gaps import seconds_between
from profiler.failures import stages
from profiler.failures.marks import MILESTONES, Kind, Record

_STAGE_AFTER = {
    Kind.PREDICTOR_READY: stages.OPTIMISED,
    Kind.CONNECTED: stages.CONNECTED,
    Kind.EXECUTOR: stages.EXECUTING,
    Kind.STEP: stages.STEPPING,
}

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
    """How far a rank has come, and where it has waited."""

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
        elif kind in MILESTONES:
            self._read_milestone(kind, mark)
        if kind in (Kind.RETRY, Kind.PASS) and len(_OWN_LINE.findall(tail)) > MOVED_ON_LINES:
            self._stage = None
            self._peers.end()
            self._predictor.current = None  # the job has printed much else, so it is not stuck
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
        self.failed_in_pass, self._stage = None, _STAGE_AFTER.get(kind, self._stage)
        self.went_on |= kind in (Kind.STEP, Kind.PASS)
        self._peers.end()
        if kind is Kind.PASS:
            self._predictor.begin_pass(mark["name"], is_pir="PIR" in mark[0])
        elif kind is Kind.ENGINE:
            self._predictor.begin_engine(self._line)
        elif kind in (Kind.PREDICTOR_READY, Kind.STEP):
            self._predictor.end()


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
            self._seconds = seconds_between(self._first, stamp)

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


class PredictorStart:
    """Follows a predictor through its passes, and finds where it was slow or stopped.

    Paddle announces a pass without a time stamp. So the time between two of its stamped lines can
    only be given to all the passes that ran between them.
    """

    def __init__(self) -> None:
        self.current: str | None = None  # the pass that is running
        self._is_ready = False
        self._is_pir = False
        self._engines = 0
        # Each pass's seconds, and how many other passes ran in that time.
        self._spent: dict[str, tuple[float, int]] = {}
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

    def read_stamp(self, stamp: Match[str]) -> None:
        if not self.current or not _PREDICTOR_FILE.search(stamp["file"]):
            return
        before, self._stamp = self._stamp, stamp
        if before and before["thread"] == stamp["thread"]:
            seconds = seconds_between(before, stamp)
            name = _LIST_OF_PASSES if self.current == _TENSORRT_PASS else self.current
            if self._builds_engine:  # only that time is TensorRT's
                name, self._since_stamp = _TENSORRT_PASS, 0
            if name in self._spent or len(self._spent) < MAX_PASSES:
                total, shared = self._spent.get(name, (0.0, 0))
                # The longest stretch decides how sure the blame is.
                self._spent[name] = (
                    total + seconds,
                    self._since_stamp if seconds > total else shared,
                )
        self._since_stamp, self._builds_engine = 0, False

    @property
    def unfinished(self) -> str | None:
        """The running pass. Without glog's lines, nothing follows the last of a healthy start."""
        is_last = self.current == _LAST_ANALYSIS or (self.current == _LAST_PIR and not self._stamp)
        return None if is_last else self.current

    def findings(self) -> Iterator[Finding]:
        slow = {
            name: spent for name, spent in self._spent.items() if spent[0] >= OTHER_PAUSE_SECONDS
        }
        if self.unfinished:
            slow.setdefault(self.unfinished, (0.0, 0))
        for name, (seconds, shared) in slow.items():
            is_engine = name == _TENSORRT_PASS
            title, evidence = (
                self._of_engines(seconds) if is_engine else _of_pass(name, seconds, shared)
            )
            if name == self.unfinished:
                evidence = f"{evidence} The predictor is not ready yet. {_IF_NOT_CUT}".lstrip()
            yield Finding(
                kind=SLOW,
                rule="tensorrt-build" if is_engine else "predictor-pass",
                title=title,
                evidence=evidence,
                advice=_TENSORRT_ADVICE if is_engine else self._advice(name),
                phase="predictor",
                culprit=Frame(CPP, 0, name, origins.NATIVE),
                seconds=round(seconds, 6) or None,
            )

    def _of_engines(self, seconds: float) -> tuple[str, str]:
        """Returns the title and the evidence for TensorRT."""
        begun = f"The log shows the start of {counted(self._engines, 'TensorRT engine')}."
        if not seconds:
            title = "The log ends while the model is converted for TensorRT"
            return title, begun if self._engines else ""
        title = f"Building TensorRT engines likely took {duration(seconds)}"
        return title, f"{begun} The time runs from each start to the predictor's next time stamp."

    def _advice(self, name: str) -> str:
        release = (3, 0) if self._is_pir else (2, 0)  # the log tells only the generation
        current = (each for each in REMEDIES if each.since <= release < each.before)
        remedies = (
            each.advice.format(name=name) for each in current if re.fullmatch(each.about, name)
        )
        return " ".join([CONFIRM_ADVICE, "That measures each pass.", *remedies])


def _of_pass(name: str, seconds: float, shared: int) -> tuple[str, str]:
    """Returns the title and the evidence for a pass."""
    if not seconds:
        return f"The log ends in the predictor's pass {name}", ""
    if not shared:
        evidence = "The time lies between time stamps within that pass."
        return f"The predictor's pass {name} took at least {duration(seconds)}", evidence
    return (
        f"The predictor spent {duration(seconds)} in its passes, up to and including {name}",
        f"A pass has no time stamp, so that time is shared with {counted(shared, 'earlier step')}.",
    )
