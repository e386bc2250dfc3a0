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
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, argument
from paddle_compile_hooks.shared import capabilities, records
from paddle_compile_hooks.shared.records import MAX_PREDICTORS

PART = "watching predictors"
SINCE = 2, 0
MAX_EARLY_RUNS = 1000

_PREDICTOR = "paddle.base.core:PaddleInferPredictor"


class _Followed:
    """One predictor, as it is now and as the capture has it."""

    def __init__(self, record: records.Predictor, is_recorded: bool) -> None:
        self.record = record
        self.is_recorded = is_recorded  # or else it is past the limit
        self.written: records.Predictor | None = None

    def update(self, **fields: Any) -> None:
        self.record = self.record._replace(**fields)


class Predictors:
    def __init__(self, hooks: Hooks, recorder: Recorder, cpp: bool) -> None:
        self._recorder = recorder
        self._admission = Admission(hooks.patches, cpp)
        self._inherited: weakref.WeakKeyDictionary[Any, records.Predictor] = (
            weakref.WeakKeyDictionary()
        )
        recorder.on_restart.append(self._after_fork)
        recorder.deferred.append(self._write_all)
        self._restart()
        hooks.watch("paddle.inference:create_predictor", self._making, self._made)
        hooks.watch(f"{_PREDICTOR}.clone", self._cloning, self._made)
        hooks.watch(f"{_PREDICTOR}.run", self._running, self._ran)

    def _after_fork(self) -> None:
        self._inherited.update((each, followed.record) for each, followed in self._alive.items())
        self._restart()

    def _restart(self) -> None:
        self._alive: weakref.WeakKeyDictionary[Any, _Followed] = weakref.WeakKeyDictionary()
        self._all: list[_Followed] = []
        self._first: _Followed | None = None  # to run
        self._early_runs = 0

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

    def _follow(self, predictor: Any, record: records.Predictor) -> _Followed:
        followed = self._alive[predictor] = _Followed(record, len(self._all) < MAX_PREDICTORS)
        if followed.is_recorded:
            self._all.append(followed)
            weakref.finalize(predictor, lambda: followed.update(freed=clock())).atexit = False
            self._write(followed)
        else:
            self._recorder.count("predictors")
        return followed

    def _running(self, args: Arguments, kwargs: Keywords) -> tuple[_Followed, int]:
        predictor = args[0]
        followed = self._alive.get(predictor)
        if followed is None:  # it is a pool's, or was made before the recording or the fork
            parents = self._inherited.get(predictor)
            record = self._new(*parents[1:3]) if parents else self._new(None, None)
            followed = self._follow(predictor, record._replace(making=None))
        if not followed.record.runs:
            self._recorder.first_use()
            shapes = _input_shapes(predictor, argument(args, kwargs, 1, "inputs"))
            followed.update(shapes=shapes, run_site=self._recorder.user_site(), run_start=clock())
            self._write(followed)
            self._recorder.journal.flush()  # it may be killed in this run
        return followed, clock()

    def _ran(self, state: tuple[_Followed, int], result: Any, error: BaseException | None) -> None:
        followed, start = state
        if error is not None:
            return
        record, counts = followed.record, self._recorder.steps.predictor_runs
        if followed.is_recorded:
            counts[record.id] = counts.get(record.id, 0) + 1
        if record.runs < 2:
            followed.update(runs=record.runs + 1, first_runs=[*record.first_runs, (start, clock())])
            self._write(followed)
        if self._recorder.is_starting:
            self._note_result(followed, start)
        if not record.runs:
            self._recorder.journal.flush()  # a server's worker may be ended as soon as it answers

    def _note_result(self, followed: _Followed, start: int) -> None:
        """Records a result. The start is over once the model that ran first runs again."""
        self._first = self._first or followed
        self._early_runs += 1
        first, model = self._first.record, followed.record.model
        is_first = followed is self._first or (model is not None and model == first.model)
        is_over = (is_first and self._early_runs > 1) or self._early_runs > MAX_EARLY_RUNS
        self._recorder.gave_result(records.STEP if is_over else records.PREDICTION, start)

    def _write(self, followed: _Followed) -> None:
        if followed.is_recorded and followed.record is not followed.written:
            followed.written = followed.record
            self._recorder.emit(followed.record)

    def _write_all(self) -> None:
        for followed in self._all:
            self._write(followed)


def _stamp_of(config: Any) -> int | None:
    """Returns a hash that tells two models apart that were saved to one path."""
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
