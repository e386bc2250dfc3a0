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

from paddle_compile_hooks.record.graphs import ops_of
from paddle_compile_hooks.record.hazards.feeds import Feed
from paddle_compile_hooks.record.hazards.loaders import Loaders
from paddle_compile_hooks.record.hazards.plans import Plan
from paddle_compile_hooks.record.user_sites import user_site
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, around

_QUEUES = "paddle.base.core:{,OrderedMultiDevice}{LoD,Dense}TensorBlockingQueue"


class _Pass:
    """One pass of a started loader. Its thread calls `put`, and the steps call `take`."""

    def __init__(self, names: list[str], plan: Plan) -> None:
        self.started_at = user_site()
        self.if_empty: Callable[[], None] | None = None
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
        """Tells whether that many are in the queue, and nothing in it is suspect."""
        return self.queued >= self.taken + batches and not self._suspects

    def take(self, plan: Plan, program: Any, scope: Any) -> None:
        check = plan.check_of_queued(program, scope, self._names, self.started_at)
        with self._lock:
            self._check = check
            self.taken += plan.devices
            self._check_taken()

    def _check_taken(self) -> None:
        while self._check and self._suspects and self._suspects[0][0] < self.taken:
            _, tensors = self._suspects.popleft()
            self._check(self._batch(tensors))

    def _batch(self, tensors: Any) -> Feed:
        return {name: tensors[i] for i, name in enumerate(self._names)}


class Queues:
    """Follows the pass that each started loader is in."""

    def __init__(self, hooks: Hooks, loaders: Loaders, new_plan: Callable[[Any], Plan]) -> None:
        self._hooks = hooks
        self._loaders = loaders
        self._new_plan = new_plan
        self._by_queue: weakref.WeakKeyDictionary[Any, _Pass] = weakref.WeakKeyDictionary()
        self._by_reader: weakref.WeakValueDictionary[Any, _Pass] = weakref.WeakValueDictionary()
        hooks.watch("paddle.base.reader:GeneratorLoader.start", self._start_loader)
        hooks.watch("paddle.base.reader:GeneratorLoader.reset", self._reset_loader)
        hooks.after("paddle.base.layers.io:_py_reader", self._watch_py_reader)
        hooks.watch(f"{_QUEUES}.push", self._put)
        hooks.watch(f"{_QUEUES}.close", self._check_end)

    def take_if_sound(self, plan: Plan) -> bool:
        """Lets a step take its batches the quick way. Where that fails, nothing is taken."""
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
        if not args[0].iterable:
            self._start(args[0].queue, args[0]._reader)

    def _reset_loader(self, args: Arguments, kwargs: Keywords) -> None:
        if not args[0].iterable:
            self._by_queue.pop(args[0].queue, None)

    def _watch_py_reader(self, args: Arguments, kwargs: Keywords, reader: Any) -> None:
        part = "the hazard check of py_reader"
        reader.start = around(reader.start, part, lambda *_: self._start(reader.queue, reader))
        reader.reset = around(reader.reset, part, lambda *_: self._by_queue.pop(reader.queue, None))

    def _start(self, queue: Any, reader: Any) -> None:
        program = reader.block.program
        for op in ops_of(program, ["read"]) if self._hooks.active else ():
            if [var.name for var in op.inputs("Reader")] == [reader.name]:
                begun = _Pass([str(var.name) for var in op.outputs()], self._new_plan(program))
                begun.if_empty = self._loaders.first_pass(queue, begun.started_at)
                self._by_queue[queue] = self._by_reader[reader.name] = begun

    def _put(self, args: Arguments, kwargs: Keywords) -> None:
        current = self._by_queue.get(args[0])
        if current is not None:
            current.put(args[1])

    def _check_end(self, args: Arguments, kwargs: Keywords) -> None:
        current = self._by_queue.get(args[0])
        if current is not None and current.if_empty and not current.queued:
            current.if_empty()
