"""Warns of crashes that the graph or the feed foretells. The checks only read."""

from __future__ import annotations

from typing import Any

from paddle_compile_hooks.record.hazards.gpu_arch import GpuArch
from paddle_compile_hooks.record.hazards.loaders import Epochs, Loaders
from paddle_compile_hooks.record.hazards.queues import Queues
from paddle_compile_hooks.record.hazards.reporting import Emit, Reporter
from paddle_compile_hooks.record.hazards.rpc_size import RpcSize
from paddle_compile_hooks.record.hazards.steps import Steps
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.hooks import Hooks


class Watch:
    """The checks of one recording. `op_types` names the ops that `on_op` wants to see."""

    def __init__(self, hooks: Hooks, emit: Emit, gpu_arch: float | None) -> None:
        self._hooks = hooks
        self._reporter = reporter = Reporter(emit)
        self._gpu = GpuArch(reporter, gpu_arch)
        self._rpc = RpcSize(reporter)
        self.op_types = self._gpu.op_types
        epochs = Epochs(reporter)
        queues = Queues(reporter, self._rpc, epochs)
        self._steps = steps = Steps(reporter, self._gpu, self._rpc, queues)
        for check in (self._gpu, self._rpc, steps, Loaders(epochs), queues):
            check.install(hooks)

    def on_op(self, op: Any) -> None:
        """Takes a legacy `Operator` or a PIR `Operation` that has just been built."""
        try:
            self._gpu.check_new_op(op)
        except Exception as fault:
            faults.report("the gpu-arch check", fault)

    def flush(self) -> None:
        """Emits the counts and the open questions, for a job that may be about to leave."""
        for text in self._rpc.open_questions():
            self._hooks.note(text)
        self._reporter.flush()

    def close(self) -> None:
        """Emits the final counts. Wrappers that someone still holds do nothing from now on."""
        self._steps.active = False
        self.flush()
        self._reporter.close()
