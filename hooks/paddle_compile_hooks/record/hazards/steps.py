"""Runs the checks around `Executor.run`. A routine step pays for one frame and a few look-ups."""

from __future__ import annotations

import functools
import inspect
import threading
import weakref
from typing import Any, Callable

from paddle_compile_hooks.record.hazards import op_failed
from paddle_compile_hooks.record.hazards.gpu_arch import GpuArch
from paddle_compile_hooks.record.hazards.graphs import graph_of, size_of
from paddle_compile_hooks.record.hazards.plans import Plan
from paddle_compile_hooks.record.hazards.queues import Queues
from paddle_compile_hooks.record.hazards.reporting import Reporter
from paddle_compile_hooks.record.hazards.rpc_size import RpcSize
from paddle_compile_hooks.record.hazards.short_batch import devices_of, may_leave_devices_idle
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import (
    Arguments,
    Function,
    Keywords,
    argument,
    around,
    leave_traceback,
)
from paddle_compile_hooks.shared import capabilities

PART = "the hazard check of a step"


class Step:
    """One call of `Executor.run`. Pruning replaces its program and its feed."""

    def __init__(self, executor: Any, given: Any, feed: Any, scope: Any) -> None:
        self.executor = executor
        self.given = given
        self.feed = feed
        self.scope = scope
        self.is_explained = False  # by a short batch, should it fail

    @property
    def program(self) -> Any:
        return _program_of(self.given)


class Steps:
    def __init__(self, reporter: Reporter, gpu: GpuArch, rpc: RpcSize, queues: Queues) -> None:
        self.active = True
        self._reporter = reporter
        self._gpu = gpu
        self._rpc = rpc
        self._queues = queues
        self._static = capabilities.imported().static
        self._plans: weakref.WeakKeyDictionary[Any, Plan] = weakref.WeakKeyDictionary()
        self._awaiting_pruning: dict[int, Step] = {}  # by thread
        self._last: tuple[Callable[[], Any], Plan | None] = (lambda: None, None)

    def install(self, hooks: Hooks) -> None:
        hooks.add("paddle.base.executor:Executor.run", self._checked)
        hooks.add("paddle.base.executor:Executor._update_feed", self._seeing_pruned, False)
        for name in ("train_from_dataset", "infer_from_dataset"):
            hooks.watch(f"paddle.base.executor:Executor.{name}", self._before_dataset)

    def _checked(self, original: Function) -> Function:
        """Not `around`: after a step the caches are cold, and each call costs a microsecond."""
        static = self._static
        later_parameters = list(inspect.signature(original).parameters)[3:]

        @functools.wraps(original)
        def run(
            executor: Any, program: Any = None, feed: Any = None, *args: Any, **kwargs: Any
        ) -> Any:
            given = static.default_main_program() if program is None else program
            step = None
            try:
                if not self._is_routine(given, feed) and self.active:
                    options = dict(zip(later_parameters, args), **kwargs) if args else kwargs
                    step = self._begin(executor, given, feed, options)
            except Exception as fault:
                faults.report(PART, fault)
            try:
                return original(executor, program, feed, *args, **kwargs)
            except BaseException as error:
                with faults.contained(PART):
                    self._failed(step or Step(executor, given, feed, None), error)
                leave_traceback()
                raise

        return run

    def _is_routine(self, given: Any, feed: Any) -> bool:
        """Whether it is the last program again, with a feed that is plainly in order."""
        last, plan = self._last
        if plan is None or last() is not given:
            return False
        if size_of(getattr(given, "_program", given)) != plan.size or not plan.passes(feed):
            return False
        return not plan.readers or self._queues.take_if_sound(plan)

    def _seeing_pruned(self, update_feed: Function) -> Function:
        """Paddle calls this class method with the pruned program, before any of its ops runs."""

        def enter(args: Arguments, kwargs: Keywords) -> Step | None:
            step = self._awaiting_pruning.pop(threading.get_ident(), None)
            if step is not None:
                step.given = args[0]
            return step

        def leave(step: Step, feed: Any, error: BaseException | None) -> None:
            if error is None:
                step.feed = feed
                self._check(step)

        return staticmethod(around(update_feed, PART, enter, leave))

    def _begin(self, executor: Any, given: Any, feed: Any, options: Keywords) -> Step:
        step = Step(executor, given, feed, options.get("scope"))
        if _is_pruned(step.program, options):
            self._awaiting_pruning[threading.get_ident()] = step
        else:
            self._check(step)
        return step

    def _check(self, step: Step) -> None:
        given, program, feed = step.given, step.program, step.feed
        if not hasattr(program, "global_block"):  # a Graph, or a mistake that Paddle will name
            return
        plan, size = self._plans.get(given), size_of(program)
        if plan is None or plan.size != size:
            plan = self._plans[given] = self._plan(step.executor, given, program, size)
        self._last = weakref.ref(given), plan
        scope = self._static.global_scope() if step.scope is None else step.scope
        if _is_feed(feed):
            step.is_explained = plan.check_step(program, scope, feed)
        self._queues.take(plan, program, scope)

    def _failed(self, step: Step, error: BaseException) -> None:
        self._awaiting_pruning.pop(threading.get_ident(), None)
        can_be_read = self.active and hasattr(step.program, "global_block")
        if can_be_read and isinstance(error, Exception) and not step.is_explained:
            feed = step.feed if _is_feed(step.feed) else None
            op_failed.report(self._reporter, error, step.program, feed)

    def _before_dataset(self, args: Arguments, kwargs: Keywords) -> None:
        """C++ reads the batches, so only their size and what the graph tells can be checked."""
        given = argument(args, kwargs, 1, "program") or self._static.default_main_program()
        program = _program_of(given)
        if hasattr(program, "global_block"):
            plan = self._plan(args[0], given, program, size_of(program))
            description = getattr(argument(args, kwargs, 2, "dataset"), "proto_desc", None)
            if description is not None:
                plan.check_batch_size(description.batch_size)

    def _plan(self, executor: Any, given: Any, program: Any, size: int) -> Plan:
        self._gpu.check_graph(graph_of(program), executor.place)
        devices = devices_of(given, executor)
        return Plan(
            self._reporter, self._rpc, program, size, devices, may_leave_devices_idle(given)
        )


def _program_of(given: Any) -> Any:
    """A `CompiledProgram` holds one."""
    return getattr(given, "_program", given)


def _is_feed(feed: Any) -> bool:
    if isinstance(feed, (list, tuple)):
        return all(isinstance(part, dict) for part in feed)
    return isinstance(feed, dict)


def _is_pruned(program: Any, options: Keywords) -> bool:
    """Only a legacy Program is: on request, or where an optimizer's op is fetched."""
    return hasattr(program, "desc") and bool(
        options.get("use_prune") or _holds_an_op(options.get("fetch_list"))
    )


def _holds_an_op(fetched: Any) -> bool:
    if isinstance(fetched, (list, tuple)):
        return any(map(_holds_an_op, fetched))
    return type(fetched).__name__ == "Operator"
