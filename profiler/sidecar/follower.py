"""Follows the job's file as it grows, for the little that the sidecar needs to know."""

from __future__ import annotations

import bisect
import json
import time
from pathlib import Path
from typing import Any

from paddle_compile_hooks import records

_SKIPPED = tuple(f'["{kind}"'.encode() for kind in (records.OPS, records.REWIRED, records.STACK))


class Follower:
    def __init__(self, folder: Path) -> None:
        self.cwd = ""
        self.python = ""
        self.rank: int | None = None
        self.paddle_root: str | None = None
        self.building = False
        self.first_built_at: int | None = None
        self.ended = False
        self.ops = 0
        self.last_op: str | None = None
        self.changed_at = time.monotonic()  # when the job last made progress
        self.thread_state = 0
        self.lines_named: list[tuple[str, int]] = []  # for the caller to empty
        self._file = open(folder / records.JOB_FILE, "rb")  # noqa: SIM115
        self._write_failed = folder / records.WRITE_FAILED_FILE
        self._partial = b""
        self._switch_times: list[int] = []
        self._threads: list[int] = []
        self._open_spans: dict[int, str] = {}

    @property
    def activity(self) -> str:
        return [*self._open_spans.values()][-1] if self._open_spans else "construct"

    def builder_at(self, instant: int) -> int:
        return self._threads[max(bisect.bisect(self._switch_times, instant) - 1, 0)]

    def catch_up(self) -> None:
        *lines, self._partial = (self._partial + self._file.read()).split(b"\n")
        for line in lines:
            if not line.startswith(_SKIPPED):
                self._apply(*json.loads(line))
        self.ended |= self._write_failed.exists()

    def _apply(self, kind: str, *fields: Any) -> None:
        if kind == records.PROCESS:
            self.cwd, self.rank, self.python = (fields[0][key] for key in ("cwd", "rank", "python"))
        elif kind == records.PADDLE:
            self.paddle_root, self.changed_at = fields[0]["root"], time.monotonic()
        elif kind == records.THREAD:
            self._switch_times.append(fields[0])
            self._threads.append(fields[1])
            self.thread_state = fields[2]
        elif kind == records.PROGRESS:
            self.changed_at = fields[0] / 1e9
            self.building, self.ops, spans, self.last_op = fields[1:]
            if self.first_built_at is None and (self.building or self.ops or spans):
                self.first_built_at = fields[0]
        elif kind == records.BEGIN:
            phase, label = fields[3:5]
            self._open_spans[fields[0]] = phase if phase == label else f"{phase}: {label}"
        elif kind == records.FINISH:
            self._open_spans.pop(fields[0], None)
        elif kind == records.FRAME:
            self.lines_named.append((fields[1], fields[2]))
        elif kind == records.HAZARD:
            sites = filter(None, (fields[0]["culprit"], fields[0]["user_site"]))
            self.lines_named += [(file, line) for file, line, _ in sites]
        elif kind == records.END:
            self.ended = True
