"""Explains a Paddle log after the fact, without Paddle.

bytes ─ source ─▶ text ─ prefixes ─▶ text of each rank ─ records ─┬─ reader ───▶ crashes
                                                                  └─ op_series ▶ pauses
"""

from __future__ import annotations

from dataclasses import replace
from typing import Iterable, NamedTuple

from profiler.analysis.findings import Finding, ranked
from profiler.analysis.logs.crashes import Crashes
from profiler.analysis.logs.marks import Kind
from profiler.analysis.logs.op_series import Timeline, Timelines
from profiler.analysis.logs.pauses import find_stalls
from profiler.analysis.logs.prefixes import split_ranks
from profiler.analysis.logs.reader import FailureReader
from profiler.analysis.logs.records import Record, Scanner


class Explanation(NamedTuple):
    findings: list[Finding]
    timeline: Timeline | None  # of the thread that built the most ops


def explain(chunks: Iterable[str]) -> Explanation:
    """Reads the log once, in memory that does not grow with it."""
    crashes, timelines = Crashes(), Timelines()
    ranks: dict[str, tuple[Scanner, FailureReader]] = {}

    def dispatch(rank: str, records: Iterable[Record], reader: FailureReader) -> None:
        for record in records:
            reader.read(record)
            if record.kind is Kind.GLOG:
                timelines.read(rank, record)

    for rank, text in split_ranks(chunks):
        if rank not in ranks:
            ranks[rank] = Scanner(), FailureReader(rank, crashes.add)
        scanner, reader = ranks[rank]
        dispatch(rank, scanner.feed(text), reader)
    for rank, (scanner, reader) in ranks.items():
        dispatch(rank, scanner.finish(), reader)
        reader.finish()

    threads = timelines.finish()
    findings = crashes.findings() + find_stalls(threads, crashes.failed_ops())
    if len(ranks.keys() - {""}) < 2:  # a lone rank's name tells nothing
        findings = [replace(finding, processes=()) for finding in findings]
    return Explanation(ranked(findings), max(threads, key=lambda t: t.ops, default=None))
