"""Runs the checks around `Executor.run`. A healthy step pays for `_before_run` and little else."""

from __future__ import annotations

import weakref
from typing import Any

from paddle_compile_hooks import capabilities
from paddle_compile_hooks.hazards import op_failed
from paddle_compile_hooks.hazards.feeds import has_no_rows
from paddle_compile_hooks.hazards.gpu_arch import GpuArch
from paddle_compile_hooks.hazards.graphs import graph_of, size_of
from paddle_compile_hooks.hazards.plans import Plan
from paddle_compile_hooks.hazards.reporting import Reporter
from paddle_compile_hooks.hazards.rpc_size import RpcSize
from paddle_compile_hooks.hazards.short_batch import Epochs, devices_to_fill
from paddle_compile_hooks.hooking import Hooks
from paddle_compile_hooks.wrappers import (
    Arguments,
    Function,
    Keywords,
    argument,
    around,
)


class Steps:
    def __init__(self, reporter: Reporter, gpu: GpuArch, rpc: RpcSize, epochs: Epochs) -> None:
        self.active = True
        self._reporter = reporter
        self._gpu = gpu
        self._rpc = rpc
        self._epochs = epochs
        self._static = capabilities.imported().static
        self._plans: weakref.WeakKeyDictionary[Any, Plan] = weakref.WeakKeyDictionary()

    def install(self, hooks: Hooks) -> None:
        def wrap(run: Function) -> Function:
            return around(run, "the hazard check of a step", self._before_run, self._after_run)

        hooks.add("paddle.base.executor:Executor.run", wrap)
        for name in ("train_from_dataset", "infer_from_dataset"):
            hooks.watch(f"paddle.base.executor:Executor.{name}", self._before_dataset)

    def plan_of(self, program: Any) -> Plan:
        """A plan for a program that no executor has been given yet."""
        return Plan(self._reporter, self._rpc, graph_of(program), size_of(program), devices=1)

    def _before_run(self, args: Arguments, kwargs: Keywords) -> Any:
        """Calls little: after a step the caches are cold, and each call costs a microsecond."""
        if not self.active:
            return None
        given = args[1] if len(args) > 1 else kwargs.get("program")
        if given is None:
            given = self._static.default_main_program()
        program = getattr(given, "_program", given)
        try:
            size = size_of(program)
        except AttributeError:  # a compiled Graph, or a mistake that Paddle will name
            return None
        plan = self._plans.get(given)
        if plan is None or plan.size != size:
            plan = self._plans[given] = self._plan(args[0], given, program, size)
        feed = args[2] if len(args) > 2 else kwargs.get("feed")
        if isinstance(feed, dict):
            epoch = self._epochs.newest
            if epoch is not None and feed:
                self._epochs.newest = None
                plan.batches.foretell(epoch, feed)
            if plan.is_idle:
                for value in feed.values():
                    if not getattr(value, "size", 0) and has_no_rows(value):
                        break
                else:
                    return program, feed
        elif not isinstance(feed, (list, tuple)) or not all(isinstance(f, dict) for f in feed):
            return program, None
        return None if plan.check_step(program, feed) else (program, feed)

    def _after_run(self, state: Any, result: Any, error: BaseException | None) -> None:
        if isinstance(error, Exception):
            program, feed = state
            op_failed.report(self._reporter, error, program, feed)

    def _before_dataset(self, args: Arguments, kwargs: Keywords) -> None:
        """C++ reads the batches, so only what the graph tells can be checked."""
        given = argument(args, kwargs, 1, "program") or self._static.default_main_program()
        program = getattr(given, "_program", given)
        if hasattr(program, "global_block"):
            self._plan(args[0], given, program, size_of(program))
            self._rpc.report_thresholds()

    def _plan(self, executor: Any, given: Any, program: Any, size: int) -> Plan:
        graph = graph_of(program)
        self._gpu.check_graph(graph, executor.place)
        return Plan(self._reporter, self._rpc, graph, size, devices_to_fill(given, executor))
