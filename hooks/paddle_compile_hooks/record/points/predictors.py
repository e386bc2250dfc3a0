"""Follows each predictor: its making, what the cache did, its first runs, and its end."""

from __future__ import annotations

import contextlib
import os
import weakref
from time import monotonic_ns as clock
from typing import Any

from paddle_compile_hooks.accelerate import cache
from paddle_compile_hooks.accelerate.cache.admission import Admission
from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, argument, around
from paddle_compile_hooks.shared import capabilities, records

PART = "watching predictors"
SINCE = 2, 0
MAX_EARLY_RUNS = 1000

_PREDICTOR = "paddle.base.core:PaddleInferPredictor"


class _Followed:
    """One predictor, as it is now and as the capture has it."""

    def __init__(self, record: records.Predictor) -> None:
        self.record = record
        self.written: records.Predictor | None = None
        self.runs = 0

    def update(self, **fields: Any) -> None:
        self.record = self.record._replace(**fields)


class Predictors:
    def __init__(self, hooks: Hooks, recorder: Recorder, cpp: bool) -> None:
        self._hooks = hooks
        self._recorder = recorder
        self._admission = Admission(hooks.patches, cpp)
        self._run_hook: Patches | None = None
        recorder.on_restart.append(self._restart)
        recorder.deferred.append(self._write_all)
        self._restart()
        hooks.watch("paddle.inference:create_predictor", self._making, self._made)
        hooks.watch(f"{_PREDICTOR}.clone", self._cloning, self._made)

    def _restart(self) -> None:
        self._alive: weakref.WeakKeyDictionary[Any, _Followed] = weakref.WeakKeyDictionary()
        self._all: list[_Followed] = []
        self._first: _Followed | None = None  # to run
        self._quick_runs = self._early_runs = 0
        self._hook_runs()

    def _making(self, args: Arguments, kwargs: Keywords) -> records.Predictor | None:
        config, is_cacheable = args[0] if args else None, False
        if not isinstance(config, capabilities.core().AnalysisConfig):
            return None
        with contextlib.suppress(cache.Declined):
            is_cacheable = bool(self._admission.admit(config))
        model = cache.model_of(config)
        return self._new(model, _stamp_of(config) if model else None)._replace(
            is_cacheable=is_cacheable
        )

    def _cloning(self, args: Arguments, kwargs: Keywords) -> records.Predictor:
        source = self._alive.get(args[0])
        return self._new(*source.record[1:3]) if source else self._new(None, None)

    def _new(self, model: str | None, stamp: int | None) -> records.Predictor:
        cache.last.forget()
        number, site = self._recorder.new_number(), self._recorder.user_site()
        return records.Predictor(number, model, stamp, site, (clock(), clock()))

    def _made(self, record: records.Predictor, predictor: Any, error: BaseException | None) -> None:
        if error is None and record.making:
            making, last = (record.making[0], clock()), cache.last
            record = record._replace(making=making, cache=last.outcome, cache_work=last.work)
            self._follow(predictor, record)
            self._hook_runs()

    def _follow(self, predictor: Any, record: records.Predictor) -> _Followed:
        followed = self._alive[predictor] = _Followed(record)
        if len(self._all) < records.MAX_PREDICTORS:
            self._all.append(followed)
            weakref.finalize(predictor, lambda: followed.update(freed=clock())).atexit = False
            self._write(followed)
        else:
            self._recorder.count("predictors")
        return followed

    def _hook_runs(self) -> None:
        if self._run_hook is None:
            self._run_hook, self._quick_runs = self._hooks.patches.nested(), 0
            with self._hooks.installing(PART, expected=False):
                self._run_hook.wrap(
                    f"{_PREDICTOR}.run", lambda run: around(run, PART, self._running, self._ran)
                )

    def _running(self, args: Arguments, kwargs: Keywords) -> tuple[_Followed, int] | None:
        if not self._hooks.active:
            return None
        predictor = args[0]
        followed = self._alive.get(predictor)
        if followed is None:  # it is a pool's, or was made before the recording
            followed = self._follow(predictor, self._new(None, None)._replace(making=None))
        if not followed.runs:
            shapes = _input_shapes(predictor, argument(args, kwargs, 1, "inputs"))
            followed.update(shapes=shapes, run_site=self._recorder.user_site(), run_start=clock())
            self._write(followed)
            self._recorder.journal.flush()  # it may be killed in this run
        return followed, clock()

    def _ran(self, state: tuple[_Followed, int], result: Any, error: BaseException | None) -> None:
        (followed, start), end = state, clock()
        if error is not None:
            return
        followed.runs += 1
        if followed.runs <= 2:
            followed.update(first_runs=[*followed.record.first_runs, (start, end)])
            self._write(followed)
        if self._recorder.is_starting:
            self._note_result(followed, start)
        self._quick_runs = self._quick_runs + 1 if end - start < records.QUICK_STEP else 0
        if self._quick_runs >= records.COUNTED_QUICK_STEPS and self._run_hook is not None:
            self._quick_runs = 0
            if all(each.runs for each in list(self._alive.values())):
                self._run_hook.undo()  # so that quick predictions do not pay for it
                self._run_hook = None

    def _note_result(self, followed: _Followed, start: int) -> None:
        """The start is over once the model that ran first runs again, for the next answer."""
        self._first = self._first or followed
        self._early_runs += 1
        first, model = self._first.record, followed.record.model
        is_first = followed is self._first or (model is not None and model == first.model)
        is_over = (is_first and self._early_runs > 1) or self._early_runs > MAX_EARLY_RUNS
        self._recorder.gave_result(records.STEP if is_over else records.PREDICTION, start)

    def _write(self, followed: _Followed) -> None:
        followed.update(runs=followed.runs)
        if followed.record != followed.written and followed in self._all:
            followed.written = followed.record
            self._recorder.emit(followed.record)

    def _write_all(self) -> None:
        for followed in self._all:
            if (followed.record, followed.runs) != (followed.written, followed.record.runs):
                self._write(followed)


def _stamp_of(config: Any) -> int | None:
    """Tells two models apart that were saved to one path."""
    with contextlib.suppress(OSError):
        files = map(os.stat, filter(None, (config.prog_file(), config.params_file())))
        return hash(tuple((file.st_size, file.st_mtime_ns) for file in files))
    return None


def _input_shapes(predictor: Any, tensors: Any) -> list[list[int]]:
    with contextlib.suppress(Exception):  # the run itself is about to say what is wrong
        if tensors is not None:
            return [list(tensor.shape) for tensor in tensors]
        return [predictor.get_input_handle(name).shape() for name in predictor.get_input_names()]
    return []
