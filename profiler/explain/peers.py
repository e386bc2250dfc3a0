"""Follows a job's attempts to reach its peers."""

from __future__ import annotations

import re
from typing import Iterator, Match

from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.wording import counted, duration
from profiler.explain.clock import clock, seconds_between

LONG_WAIT_SECONDS = 30.0  # ranks that start together find each other sooner
MAX_PEERS = 8

_ADDRESS = re.compile(r"[\w.-]{1,100}:\d{1,5}")
_ADVICE = (
    "Read that peer's own log first: it may have failed, or still be compiling. If it is running, "
    "check that every machine was given the same endpoints, that the port is free and open "
    "(`nc -z HOST PORT`), and that no proxy is set for these hosts."
)


class PeerWait:
    """A wait lasts from a first retry until the job prints something else."""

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
            advice=_ADVICE,
            seconds=self._seconds or None,
            count=self._retries,
        )
