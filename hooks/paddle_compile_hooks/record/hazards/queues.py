"""Checks the batches of a loader that is started, not iterated.

Those never pass through `Executor.run`: a thread queues them, and a `read` op takes them. The
thread picks out the suspect ones, and each is judged when its step begins. Only then is it known
that the batch is used, and with which program and weights.
"""

from __future__ import annotations

import collections
import threading
import weakref
from typing import Any, Callable

from paddle_compile_hooks.record import user_sites
from paddle_compile_hooks.record.hazards.feeds import Feed
from paddle_compile_hooks.record.hazards.graphs import graph_of, size_of
from paddle_compile_hooks.record.hazards.loaders import Epochs
from paddle_compile_hooks.record.hazards.plans import Plan
from paddle_compile_hooks.record.hazards.reporting import Reporter
from paddle_compile_hooks.record.hazards.rpc_size import RpcSize
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, around

_QUEUES = [
    f"{order}{tensor}BlockingQueue"
    for order in ("", "OrderedMultiDevice")
    for tensor in ("LoDTensor", "DenseTensor")
]


class _Pass:
    """One pass of a started loader. Its thread calls `put`, and the steps call `take`."""

    def __init__(self, names: list[str], plan: Plan, is_first: bool, empty_before: int) -> None:
        self.is_first = is_first  # a later pass may find a stream dry
        self.started_at = user_sites.user_site()
        self.empty_before = empty_before
        self.queued = self.taken = 0
        self._names = names
        self._plan = plan  # of the program that the loader was made in
        self._suspects: collections.deque[tuple[int, Any]] = collections.deque()  # number, tensors
        self._check: Callable[[Feed], None] | None = None  # as the last `take` has prepared it
        self._lock = threading.Lock()

    def put(self, tensors: Any) -> None:
        # Paddle refuses a batch of too few tensors in its own words.
        is_suspect = len(tensors) >= len(self._names) and self._plan.suspects(self._batch(tensors))
        with self._lock:
            if is_suspect:
                self._suspects.append((self.queued, tensors))
                self._check_taken()  # its step may be waiting for it
            self.queued += 1

    def has_sound(self, batches: int) -> bool:
        """Whether that many are in the queue, and nothing in it is suspect."""
        return self.queued >= self.taken + batches and not self._suspects

    def take(self, plan: Plan, program: Any, scope: Any) -> None:
        sizes = plan.prepare(program, scope, self._names)
        with self._lock:
            self._check = lambda batch: plan.check_queued(batch, sizes, self.started_at)
            self.taken += plan.devices
            self._check_taken()

    def _check_taken(self) -> None:
        while self._check and self._suspects and self._suspects[0][0] < self.taken:
            _, tensors = self._suspects.popleft()
            self._check(self._batch(tensors))

    def _batch(self, tensors: Any) -> Feed:
        return {name: tensors[i] for i, name in enumerate(self._names)}


class Queues:
    def __init__(self, reporter: Reporter, rpc: RpcSize, epochs: Epochs) -> None:
        self._reporter = reporter
        self._rpc = rpc
        self._epochs = epochs
        self._by_queue: weakref.WeakKeyDictionary[Any, _Pass] = weakref.WeakKeyDictionary()
        self._by_reader: weakref.WeakValueDictionary[Any, _Pass] = weakref.WeakValueDictionary()
        self._begun: weakref.WeakSet[Any] = weakref.WeakSet()

    def install(self, hooks: Hooks) -> None:
        hooks.watch("paddle.base.reader:GeneratorLoader.start", self._start_loader)
        hooks.watch("paddle.base.reader:GeneratorLoader.reset", self._reset_loader)
        hooks.watch("paddle.base.layers.io:_py_reader", lambda *_: hooks, self._watch_py_reader)
        for queue in _QUEUES:
            hooks.watch(f"paddle.base.core:{queue}.push", self._put)
            hooks.watch(f"paddle.base.core:{queue}.close", self._check_end)

    def take_if_sound(self, plan: Plan) -> bool:
        """The quick way for a step to take its batches. Where it fails, nothing is taken."""
        passes = self._passes_of(plan)
        for each in passes:
            if not each.has_sound(plan.devices):
                return False
        for each in passes:
            each.taken += plan.devices
        return True

    def take(self, plan: Plan, program: Any, scope: Any) -> None:
        """Checks the batches of a step that begins, now or as soon as they are queued."""
        for each in self._passes_of(plan):
            each.take(plan, program, scope)

    def _passes_of(self, plan: Plan) -> list[_Pass]:
        return list(filter(None, map(self._by_reader.get, plan.readers)))

    def _start_loader(self, args: Arguments, kwargs: Keywords) -> None:
        loader = args[0]
        if not loader.iterable:
            self._start(loader.queue, loader._reader)

    def _reset_loader(self, args: Arguments, kwargs: Keywords) -> None:
        loader = args[0]
        if not loader.iterable:
            self._reset(loader.queue)

    def _watch_py_reader(self, hooks: Hooks, reader: Any, error: BaseException | None) -> None:
        def start(args: Arguments, kwargs: Keywords) -> None:
            if hooks.active:
                self._start(reader.queue, reader)

        if error is None:
            part = "the hazard check of py_reader"
            reader.start = around(reader.start, part, start)
            reader.reset = around(reader.reset, part, lambda *_: self._reset(reader.queue))

    def _start(self, queue: Any, reader: Any) -> None:
        program = reader.block.program
        for op in graph_of(program).ops(["read"]):
            if [var.name for var in op.inputs("Reader")] == [reader.name]:
                names = [str(var.name) for var in op.outputs()]
                plan = Plan(self._reporter, self._rpc, program, size_of(program))
                begun = _Pass(names, plan, queue not in self._begun, self._epochs.empty)
                self._begun.add(queue)
                self._by_queue[queue] = self._by_reader[reader.name] = begun

    def _reset(self, queue: Any) -> None:
        self._by_queue.pop(queue, None)

    def _put(self, args: Arguments, kwargs: Keywords) -> None:
        queue, tensors = args
        current = self._by_queue.get(queue)
        if current is not None:
            current.put(tensors)

    def _check_end(self, args: Arguments, kwargs: Keywords) -> None:
        (queue,) = args
        current = self._by_queue.get(queue)
        if current is None or current.queued or not current.is_first:
            return
        if self._epochs.empty == current.empty_before:
            self._epochs.report_no_batch(current.started_at)
