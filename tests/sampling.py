"""Makes tests of real, sampled jobs hold on a machine of any speed."""

import dataclasses
import time
from pathlib import Path

from captures import Script
from paddle_compile_hooks.record import session
from paddle_compile_hooks.shared import records
from profiler.analysis import analyse
from profiler.analysis.stacks.samples import heaviest
from profiler.capture.record_file import RecordFile
from support import PATIENCE_SECONDS

TICK_SECONDS = 0.02  # the kernel keeps a process's start and CPU time to within this


class CaptureWatcher:
    """Lets a job that is being profiled go on until its capture holds enough of what it does."""

    def __init__(self):
        folder = Path(session.current.folder)
        self._files = [RecordFile(folder / f) for f in (records.JOB_FILE, records.SIDECAR_FILE)]
        self._since = time.monotonic_ns()
        self._next_look = self._seconds = self._probes = self._ops = 0
        self._functions = set()

    def has_seen(self, seconds=0.6, probes=30, ops=0, function=None):
        """Samples and probes count from the making of the watcher, and the rest from the start."""
        now = (time.monotonic_ns() - self._since) / 1e9
        assert now < PATIENCE_SECONDS, f"seen: {self._seconds} s and {self._probes} probes"
        if now >= self._next_look:  # seldom, so that the looking is no part of the profile
            self._next_look = now + 0.2
            for file in self._files:
                for record in file.read():
                    self._count(record)
        if function and not any(function in name for name in self._functions):
            return False
        return self._seconds >= seconds and self._probes >= probes and self._ops >= ops

    def _count(self, record):
        if isinstance(record, records.Samples):
            for start, end, _ in record.stretches:
                self._seconds += max(end - max(start, self._since), 0) / 1e9
        elif isinstance(record, records.Probe):
            self._probes += record.time > self._since
        elif isinstance(record, records.Ops):
            self._ops += len(record.rows)
        elif isinstance(record, records.Frame):
            self._functions.add(record.function)


def any_time_meets(monkeypatch, *thresholds):
    """For a test of the evidence, which must hold however fast the machine does the work."""
    for threshold in thresholds:
        monkeypatch.setattr(threshold, "seconds", 1e-9)
        monkeypatch.setattr(threshold, "share", 0)


def on_a_fake_clock(process, function, seconds_after):
    """Analyses a real capture's ops, stack and source, with times that no load can bend.

    Each op is followed by `seconds_after(op)` in the stack in which `function` was sampled most.
    """
    stack = heaviest(
        (sample.stack[:depth], sample.seconds)
        for sample in process.samples
        for depth, frame in enumerate(sample.stack, 1)
        if frame.function == function
    )
    assert stack, f"{function} was never sampled"
    script, ops = Script(), []
    for op in process.ops:
        ops.append(op._replace(start=script.now, build_seconds=2e-4, infer_shape_seconds=None))
        script.work(2e-4, *stack[:-1])
        script.work(seconds_after(op), *stack)
    made_up = dataclasses.replace(script.ended(), ops=ops, sources=process.sources)
    return analyse([made_up])
