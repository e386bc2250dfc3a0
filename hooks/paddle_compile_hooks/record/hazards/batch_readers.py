"""Watches `paddle.batch`, which makes a function of a function and so has no method to patch."""

from __future__ import annotations

import functools
import operator
from typing import Any, Iterator

from paddle_compile_hooks.record import user_sites
from paddle_compile_hooks.record.hazards.short_batch import Epoch, Epochs
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import Function, around, leave_traceback

_PART = "the hazard check of paddle.batch"


def watch_batch_readers(hooks: Hooks, epochs: Epochs) -> None:
    def wrap(batch: Function) -> Function:
        @functools.wraps(batch)
        def watched(reader: Any, batch_size: Any, drop_last: Any = False) -> Any:
            try:
                if not hooks.active or not callable(reader):
                    return batch(reader, batch_size, drop_last)
                watch = _ReaderWatch(epochs, batch_size, drop_last)
                return watch.batches(batch(watch.samples(reader), batch_size, drop_last))
            except Exception:
                leave_traceback()
                raise

        return watched

    hooks.add("paddle:batch", wrap)


class _ReaderWatch:
    """Sits on both sides of one `paddle.batch`, and passes everything on as it is."""

    def __init__(self, epochs: Epochs, batch_size: Any, drop_last: Any) -> None:
        self._epochs = epochs
        self._batch_size = batch_size
        self._drop_last = bool(drop_last)
        self._site = user_sites.user_site()
        self._is_judged = False  # only the first pass is: a later one may find a stream dry

    def samples(self, reader: Function) -> Function:
        return around(reader, _PART, lambda args, kwargs: True, self._note_length)

    def batches(self, reader: Function) -> Function:
        @functools.wraps(reader)
        def batch_reader() -> Iterator[Any]:
            try:
                for batch in reader():
                    self._is_judged = True
                    yield batch
            except Exception:
                leave_traceback()
                raise
            with faults.contained(_PART):
                self._report_once(None)

        return batch_reader

    def _note_length(self, state: Any, samples: Any, error: BaseException | None) -> None:
        """Asks only a list, an array or their like, as the user's `__len__` may do anything."""
        is_plain = type(samples).__module__ in ("builtins", "numpy")
        length = operator.length_hint(samples, -1) if is_plain else -1
        if length >= 0:
            epoch = Epoch(length, int(self._batch_size), self._drop_last, self._site)
            if epoch.is_empty:
                self._report_once(epoch)

    def _report_once(self, epoch: Epoch | None) -> None:
        if not self._is_judged:
            self._is_judged = True
            self._epochs.report_no_batch(self._site, epoch)
