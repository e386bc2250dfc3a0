"""`--verify` for the cache: runs each cached predictor beside Paddle's own, on the job's inputs."""

from __future__ import annotations

import weakref
from typing import Any, Callable, NamedTuple

from paddle_compile_hooks.accelerate import comparisons
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, argument, around
from paddle_compile_hooks.shared import capabilities

COMPARED_RUNS = 3  # a wrong predictor can be right the first time


class _Shadow(NamedTuple):
    cached: Any
    on_difference: Callable[[], None]
    runs_left: int = COMPARED_RUNS


class Shadows:
    def __init__(self, patches: Patches, counts: comparisons.Counts) -> None:
        self._counts = counts
        self._by_predictor: weakref.WeakKeyDictionary[Any, _Shadow] = weakref.WeakKeyDictionary()
        self._core = capabilities.core()
        self._run = self._core.PaddleInferPredictor.run
        run = around(self._run, "verifying the cache", self._run_shadow, self._compare)
        patches.set(self._core.PaddleInferPredictor, "run", run)

    def add(self, paddles: Any, cached: Any, on_difference: Callable[[], None]) -> None:
        """Runs `cached` beside `paddles`. The job gets the latter, and so Paddle's answers."""
        self._by_predictor[paddles] = _Shadow(cached, on_difference)

    def _run_shadow(self, args: Arguments, kwargs: Keywords) -> tuple[Any, _Shadow, Any] | None:
        """Runs the cached predictor. It goes first, since a run may overwrite its inputs."""
        predictor, tensors = args[0], argument(args, kwargs, 1, "inputs")
        shadow = self._by_predictor.pop(predictor, None)
        if shadow is None:
            return None
        generator = self._core.default_cpu_generator()
        state = generator.get_state()
        try:
            if tensors is None:
                _copy_inputs(predictor, shadow.cached)
                result = self._run(shadow.cached)
            else:
                result = self._run(shadow.cached, [tensor.clone() for tensor in tensors])
            return predictor, shadow, _outputs(shadow.cached, result)
        except Exception as error:  # a difference, unless Paddle's own refuses the input too
            return predictor, shadow, error
        finally:
            generator.set_state(state)

    def _compare(self, state: Any, result: Any, error: BaseException | None) -> None:
        predictor, shadow, outputs = state
        if error is not None:
            self._by_predictor[predictor] = shadow
            return
        self._counts.compared += 1
        if outputs != _outputs(predictor, result):
            self._counts.differences += 1
            shadow.on_difference()
        elif shadow.runs_left > 1:
            self._by_predictor[predictor] = shadow._replace(runs_left=shadow.runs_left - 1)


def _copy_inputs(source: Any, target: Any) -> None:
    for name in source.get_input_names():
        given, copy = source.get_input_handle(name), target.get_input_handle(name)
        copy.copy_from_cpu(given.copy_to_cpu())
        copy.set_lod(given.lod())


def _outputs(predictor: Any, result: Any) -> list[Any]:
    if isinstance(result, list):
        arrays = [tensor.numpy() for tensor in result]
    else:
        handles = map(predictor.get_output_handle, predictor.get_output_names())
        arrays = [handle.copy_to_cpu() for handle in handles]
    return [(array.dtype, array.shape, array.tobytes()) for array in arrays]
