"""Made-up captures, on a fake clock."""

import contextlib
import random

from paddle_compile_hooks.shared import records
from profiler.analysis import analyse
from profiler.capture.model import Blocked, Frame, Loop, Op, Probe, Process, Sample, Span

MAIN = Frame("train.py", 40, "main")
SAMPLE_SECONDS = 0.01


def paddle_frame(function, line, file="paddle/base/framework.py"):
    return Frame(file, line, function, "paddle")


def library_frame(function, file, line=1):
    return Frame(file, line, function, "library")


APPEND = paddle_frame("append_op", 10)


def loop(frame, length, position, item, last_line=None, kind="for"):
    return Loop(frame, last_line or frame.line + 3, kind, length, position, item, None)


class Script:
    """Plays a job: each call moves the clock, and is sampled at random as py-spy would."""

    def __init__(self, seed=0, **fields):
        self.process = Process("job", complete=True, sampler="py-spy", **fields)
        self.now = 1.0
        self.slowdown = 1.0
        self._random = random.Random(seed)
        self._next_sample = self.now
        self.open_spans = []

    def work(self, seconds, *stack, loops=()):
        self.now += seconds * self.slowdown
        while self._next_sample < self.now:
            start = self._next_sample
            self._next_sample += self._random.expovariate(1 / SAMPLE_SECONDS)
            self.process.samples.append(Sample(start, self._next_sample, (MAIN, *stack)))
            if loops:
                running = loops(self._random) if callable(loops) else loops
                self.process.probes.append(Probe(start, tuple(running)))

    def sleep(self, seconds, *stack, on_disk=False, child=None):
        self.process.blocked.append(Blocked(self.now, self.now + seconds, on_disk, child))
        self.work(seconds, *stack)

    def collect(self, seconds, *stack):
        self.process.collections.append((self.now, self.now + seconds))
        self.work(seconds, *stack)

    def op(self, kind="tanh", seconds=2e-4, inputs=(), outputs=(), site=MAIN):
        ops, span = self.process.ops, self.open_spans[-1] if self.open_spans else None
        phase, activity = (span.phase, span.label) if span else ("construct", "")
        took, unknown = seconds * self.slowdown, (None,) * len(outputs)
        ops.append(
            Op(len(ops), kind, self.now, took, took / 10, 0, 0, len(ops) + 1, phase, activity, "/",
               site, tuple(inputs), tuple(outputs), unknown, unknown, span)
        )  # fmt: skip
        self.work(seconds, APPEND)

    def ops(self, count):
        for _ in range(count):
            self.op()

    @contextlib.contextmanager
    def span(self, phase, label, role=records.CALL, warm_seconds=None, **detail):
        detail = records.Detail(role, **detail)
        parent = self.open_spans[-1].id if self.open_spans else None
        span = Span(
            len(self.process.spans), parent, 1, phase, label, self.now, 0, MAIN, True, detail
        )
        span.warm_seconds = warm_seconds
        self.process.spans.append(span)
        self.open_spans.append(span)
        yield span
        self.open_spans.pop().end = self.now

    def run(self, compiling=0.0, first_run=0.01, step=True, **detail):
        detail = {"program": 1, "executor": 2, "ops": 5, "feed": [], "fetch": 0, **detail}
        with self.span("executor", "Executor.run", records.RUN, step=step, **detail):
            if compiling:
                with self.span("executor", "create", records.LAZY_EXECUTOR):
                    self.work(compiling, paddle_frame("create", 5))
            self.work(first_run, paddle_frame("run", 7))

    def ended(self):
        self.process.end = self.now
        return self.process

    def analysed(self):
        return analyse([self.ended()]).slowest
