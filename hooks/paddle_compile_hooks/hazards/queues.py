"""Checks the batches of a loader that is started, not iterated.

Those never pass through `Executor.run`: a thread queues them, and a `read` op takes them.
"""

from __future__ import annotations

import threading
import weakref
from typing import Any, NamedTuple

from paddle_compile_hooks import user_sites
from paddle_compile_hooks.hazards.graphs import graph_of
from paddle_compile_hooks.hazards.plans import Plan
from paddle_compile_hooks.hazards.short_batch import Epochs
from paddle_compile_hooks.hazards.steps import Steps
from paddle_compile_hooks.hooking import Hooks
from paddle_compile_hooks.user_sites import Site
from paddle_compile_hooks.wrappers import Arguments, Keywords, around

_QUEUES = [
    f"{order}{tensor}BlockingQueue"
    for order in ("", "OrderedMultiDevice")
    for tensor in ("LoDTensor", "DenseTensor")
]


class _Stream(NamedTuple):
    """Plain data, read on the starting thread: the loader's own must not touch the program."""

    names: list[str]
    plan: Plan
    started_at: Site | None
    started_by: int
    empty_before: int


class Queues:
    def __init__(self, steps: Steps, epochs: Epochs) -> None:
        self._steps = steps
        self._epochs = epochs
        self._streams: weakref.WeakKeyDictionary[Any, _Stream] = weakref.WeakKeyDictionary()
        self._awaiting_first: weakref.WeakSet[Any] = weakref.WeakSet()

    def install(self, hooks: Hooks) -> None:
        hooks.watch("paddle.base.reader:GeneratorLoader.start", self._start_loader)
        hooks.watch("paddle.base.layers.io:_py_reader", lambda *_: hooks, self._watch_py_reader)
        for queue in _QUEUES:
            hooks.watch(f"paddle.base.core:{queue}.push", self._check_batch)
            hooks.watch(f"paddle.base.core:{queue}.close", self._check_end)

    def _start_loader(self, args: Arguments, kwargs: Keywords) -> None:
        loader = args[0]
        if not loader.iterable:
            self._start(loader.queue, loader._reader)

    def _watch_py_reader(self, hooks: Hooks, reader: Any, error: BaseException | None) -> None:
        def start(args: Arguments, kwargs: Keywords) -> None:
            if hooks.active:
                self._start(reader.queue, reader)

        if error is None:
            reader.start = around(reader.start, "the hazard check of py_reader", start)

    def _start(self, queue: Any, reader: Any) -> None:
        program = reader.block.program
        for op in graph_of(program).ops(["read"]):
            if [var.name for var in op.inputs("Reader")] == [reader.name]:
                names = [str(var.name) for var in op.outputs()]
                plan = self._steps.plan_of(program)
                plan.batches.learn_inputs(names, graph_of(program))
                if queue not in self._streams:
                    self._awaiting_first.add(queue)
                self._streams[queue] = _Stream(
                    names, plan, user_sites.user_site(), threading.get_ident(), self._epochs.empty
                )

    def _check_batch(self, args: Arguments, kwargs: Keywords) -> None:
        queue, tensors = args
        stream = self._streams.get(queue)
        if stream is not None:
            self._awaiting_first.discard(queue)
            feed = {name: tensors[i] for i, name in enumerate(stream.names[: len(tensors)])}
            stream.plan.check_ahead(feed, stream.started_at)

    def _check_end(self, args: Arguments, kwargs: Keywords) -> None:
        (queue,) = args
        if queue in self._awaiting_first:
            self._awaiting_first.discard(queue)
            stream = self._streams[queue]
            was_reset = threading.get_ident() == stream.started_by
            if not was_reset and self._epochs.empty == stream.empty_before:
                self._epochs.report_no_batch(stream.started_at)
