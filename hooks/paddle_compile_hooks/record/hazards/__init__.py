"""Warns of crashes that the graph or the feed foretells. The checks only read.

Most run around `Executor.run`, where a routine step pays for one frame and a few look-ups.
"""

from __future__ import annotations

import functools
import inspect
import threading
import weakref
from typing import Any, Callable

from paddle_compile_hooks.record.graphs import size_of
from paddle_compile_hooks.record.hazards import op_failed
from paddle_compile_hooks.record.hazards.gpu_arch import GpuArch
from paddle_compile_hooks.record.hazards.loaders import Loaders
from paddle_compile_hooks.record.hazards.plans import Plan
from paddle_compile_hooks.record.hazards.queues import Queues
from paddle_compile_hooks.record.hazards.reporting import Reporter
from paddle_compile_hooks.record.hazards.rpc_size import RpcSize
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
from paddle_compile_hooks.shared import capabilities, records

PART = "the hazard check of a step"

_EXECUTOR = "paddle.base.executor:Executor"


class _Step:
    """One call of `Executor.run`. Pruning replaces its program and its feed."""

    def __init__(self, executor: Any, given: Any, feed: Any, scope: Any = None) -> None:
        self.executor, self.given, self.feed, self.scope = executor, given, feed, scope
        self.is_explained = False  # by a short batch, should it fail


class Watch:
    """The checks of one recording."""

    def __init__(
        self, hooks: Hooks, emit: Callable[[records.Hazard], None], gpu_arch: float | None
    ) -> None:
        self.reporter = Reporter(emit)
        self.gpu = GpuArch(hooks, self.reporter, gpu_arch)
        self._rpc = RpcSize(hooks, self.reporter)
        self._queues = Queues(hooks, Loaders(hooks, self.reporter), self._new_plan)
        self._hooks = hooks
        self._static = capabilities.imported().static
        self._plans: weakref.WeakKeyDictionary[Any, Plan] = weakref.WeakKeyDictionary()
        self._awaiting_pruning: dict[int, _Step] = {}  # by thread
        self._sees_pruning = False
        self._last: tuple[Callable[[], Any], Plan | None] = (lambda: None, None)
        hooks.add(f"{_EXECUTOR}.run", self._checked)
        hooks.watch(_EXECUTOR + ".{train,infer}_from_dataset", self._before_dataset)

    def flush(self) -> None:
        """Emits the counts and the open questions, for a job that may be about to leave."""
        for text in self._rpc.open_questions():
            self._hooks.note(text)
        self.reporter.flush()

    def _checked(self, original: Function) -> Function:
        """Wraps `Executor.run` by hand: after a step the caches are cold, and each call counts."""
        later_parameters = list(inspect.signature(original).parameters)[3:]

        @functools.wraps(original)
        def run(
            executor: Any, program: Any = None, feed: Any = None, *args: Any, **kwargs: Any
        ) -> Any:
            given = self._static.default_main_program() if program is None else program
            step = None
            try:
                if not self._is_routine(given, feed) and self._hooks.active:
                    options = dict(zip(later_parameters, args), **kwargs)
                    step = _Step(executor, given, feed, options.get("scope"))
                    if _will_be_pruned(_program_of(given), options):
                        self._await_pruning(step)
                    else:
                        self._check(step)
            except Exception as fault:
                faults.report(PART, fault)
            try:
                return original(executor, program, feed, *args, **kwargs)
            except BaseException as error:
                with faults.contained(PART):
                    self._failed(step or _Step(executor, given, feed), error)
                leave_traceback()
                raise

        return run

    def _is_routine(self, given: Any, feed: Any) -> bool:
        """Tells whether it is the last program again, with a feed that is plainly in order."""
        last, plan = self._last
        if plan is None or last() is not given:
            return False
        if size_of(getattr(given, "_program", given)) != plan.size or not plan.passes(feed):
            return False
        return not plan.readers or self._queues.take_if_sound(plan)

    def _await_pruning(self, step: _Step) -> None:
        """Puts the check off. Its hook comes only now, so that other jobs' steps do not pay."""
        self._awaiting_pruning[threading.get_ident()] = step
        if not self._sees_pruning:
            self._sees_pruning = True
            self._hooks.add(f"{_EXECUTOR}._update_feed", self._seeing_pruned, expected=False)

    def _seeing_pruned(self, update_feed: Function) -> Function:
        """Wraps the class method that gets the pruned program, before any of its ops runs."""

        def enter(args: Arguments, kwargs: Keywords) -> _Step | None:
            step = self._awaiting_pruning.pop(threading.get_ident(), None)
            if step is not None:
                step.given = args[0]
            return step

        def leave(step: _Step, feed: Any, error: BaseException | None) -> None:
            if error is None:
                step.feed = feed
                self._check(step)

        return staticmethod(around(update_feed, PART, enter, leave))

    def _check(self, step: _Step) -> None:
        given, program = step.given, _program_of(step.given)
        if program is None:
            return
        plan = self._plans.get(given)
        if plan is None or plan.size != size_of(program):
            self.gpu.check_program(program, step.executor.place)
            plan = self._plans[given] = self._new_plan(program)
            plan.count_devices(given, step.executor)
        self._last = weakref.ref(given), plan
        scope = self._static.global_scope() if step.scope is None else step.scope
        step.is_explained = plan.check_step(program, scope, step.feed)
        self._queues.take(plan, program, scope)

    def _failed(self, step: _Step, error: BaseException) -> None:
        self._awaiting_pruning.pop(threading.get_ident(), None)
        program = _program_of(step.given)
        if self._hooks.active and program is not None and not step.is_explained:
            op_failed.report(self.reporter, error, program, step.feed)

    def _before_dataset(self, args: Arguments, kwargs: Keywords) -> None:
        """Checks only the graph and the size of the batches, since C++ reads them."""
        given = argument(args, kwargs, 1, "program") or self._static.default_main_program()
        program = _program_of(given)
        if program is not None:
            self.gpu.check_program(program, args[0].place)
            description = getattr(argument(args, kwargs, 2, "dataset"), "proto_desc", None)
            for send in self._rpc.check_program(program):
                if description is not None:
                    self._rpc.check_batch_size(send, description.batch_size)

    def _new_plan(self, program: Any) -> Plan:
        return Plan(program, self.reporter, self._rpc)


def _program_of(given: Any) -> Any:
    """Unwraps a `CompiledProgram`. Returns None for a Graph, or a mistake that Paddle will name."""
    program = getattr(given, "_program", given)
    return program if hasattr(program, "global_block") else None


def _will_be_pruned(program: Any, options: Keywords) -> bool:
    """Tells whether it is a legacy Program, and pruning is asked for or an op is fetched."""
    return hasattr(program, "desc") and bool(
        options.get("use_prune") or _holds_an_op(options.get("fetch_list"))
    )


def _holds_an_op(fetched: Any) -> bool:
    if isinstance(fetched, (list, tuple)):
        return any(map(_holds_an_op, fetched))
    return type(fetched).__name__ == "Operator"
