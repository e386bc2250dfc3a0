"""`short-batch`, in a loader: finds one that yields no batch, without taking one from it."""

from __future__ import annotations

import functools
import operator
import weakref
from typing import Any, Iterable, Iterator, NamedTuple

from paddle_compile_hooks.record import user_sites
from paddle_compile_hooks.record.hazards.reporting import Alert, Reporter, counted
from paddle_compile_hooks.record.hazards.short_batch import RULE
from paddle_compile_hooks.record.user_sites import CallSite
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import (
    Arguments,
    Function,
    Keywords,
    around,
    first_argument,
    leave_traceback,
)

_PART = "the hazard check of paddle.batch"
_LOADERS = ("paddle.io.reader", "paddle.base.reader")
_SAMPLERS = ("paddle.io.dataloader.batch_sampler", "paddle.fluid.dataloader.batch_sampler")
_ITERATORS = ("paddle.io.dataloader.dataloader_iter", "paddle.fluid.dataloader.dataloader_iter")


class Epoch(NamedTuple):
    """A pass over a known number of samples, and the line that batches them."""

    samples: int
    batch_size: int
    drop_last: bool
    site: CallSite | None

    @property
    def is_empty(self) -> bool:
        return self.samples < (self.batch_size if self.drop_last else 1)


class Epochs:
    """Reports the passes over a loader that yield nothing. `empty` counts them."""

    def __init__(self, reporter: Reporter) -> None:
        self.empty = 0
        self._reporter = reporter

    def report_no_batch(self, site: CallSite | None, epoch: Epoch | None = None) -> None:
        """For a loader that will yield nothing or, with no known length, has yielded nothing."""
        if epoch is None:
            evidence = "Its first pass ended without one."
            advice = (
                "Check that the data is there, and that it fills one batch for each device: "
                "with drop_last=True a shorter rest is dropped."
            )
        elif epoch.samples:
            evidence = (
                f"This process gets {counted(epoch.samples, 'sample')}, fewer than the batch size "
                f"of {epoch.batch_size:,}, and drop_last=True drops them."
            )
            advice = "Pass drop_last=False, or use a smaller batch size or more data."
        else:
            evidence = "Its data set has no samples."
            advice = "Check the data set's path and filters."
        self.empty += 1
        hazard = Alert("A loader yields no batch", f"{evidence} No step runs on it.", advice, site)
        self._reporter.report(RULE, f"no-batch:{site}", lambda: hazard)


class Loaders:
    def __init__(self, epochs: Epochs) -> None:
        self._epochs = epochs
        self._built_at: weakref.WeakKeyDictionary[Any, CallSite | None] = (
            weakref.WeakKeyDictionary()
        )
        self._first_passes: weakref.WeakKeyDictionary[Any, tuple[CallSite | None, int]]
        self._first_passes = weakref.WeakKeyDictionary()
        self._begun: weakref.WeakSet[Any] = weakref.WeakSet()
        self._accused: weakref.WeakSet[Any] = weakref.WeakSet()

    def install(self, hooks: Hooks) -> None:
        def watch(modules: Iterable[str], path: str, *check: Any) -> None:
            for module in modules:
                hooks.watch(f"{module}:{path}", *check)

        for name in ("BatchSampler", "DistributedBatchSampler"):
            watch(_SAMPLERS, f"{name}.__init__", first_argument, self._note_built)
            watch(_SAMPLERS, f"{name}.__iter__", self._check_sampler_pass)
        for name in ("DataLoader", "GeneratorLoader"):
            watch(_LOADERS, f"{name}.__init__", first_argument, self._note_built)
            watch(_LOADERS, f"{name}.__iter__", self._if_first_pass, self._note_first_pass)
        for modules, name in (
            (_LOADERS, "GeneratorLoader"),
            (_ITERATORS, "_DataLoaderIterSingleProcess"),
            (_ITERATORS, "_DataLoaderIterMultiProcess"),
        ):
            watch(modules, f"{name}.__next__", self._if_first_batch, self._check_first_batch)
        _watch_batch_readers(hooks, self._epochs)

    # Batch samplers know their length.

    def _note_built(self, built: Any, result: Any, error: BaseException | None) -> None:
        self._built_at[built] = user_sites.user_site()

    def _check_sampler_pass(self, args: Arguments, kwargs: Keywords) -> None:
        """Not sooner: the data set may yet grow, and the loader may never be used."""
        sampler = args[0]
        epoch = self._epoch_of(sampler)
        if epoch is not None and epoch.is_empty and sampler not in self._accused:
            self._accused.add(sampler)
            self._epochs.report_no_batch(epoch.site, epoch)

    def _epoch_of(self, sampler: Any) -> Epoch | None:
        """None for a sampler of the user's: its `__len__` may draw samples to count them."""
        if not _iterates_as_paddles(sampler) or sampler not in self._built_at:
            return None
        if hasattr(sampler, "nranks"):
            samples = sampler.num_samples
        elif _iterates_as_paddles(sampler.sampler):
            samples = len(sampler.sampler)
        else:
            return None
        batch_size = sampler.batch_size * getattr(sampler, "_acc_steps", 1)
        return Epoch(samples, batch_size, sampler.drop_last, self._built_at[sampler])

    # Other loaders show by their first pass that they are empty. Later ones may find a stream dry.

    def _if_first_pass(self, args: Arguments, kwargs: Keywords) -> Any:
        loader = args[0]
        if loader not in self._built_at or loader in self._begun:
            return None
        self._begun.add(loader)
        return loader, self._epochs.empty

    def _note_first_pass(self, state: Any, iterator: Any, error: BaseException | None) -> None:
        loader, empty_before = state
        # A sampler whose length is known has been judged already.
        if error is None and self._epoch_of(getattr(loader, "batch_sampler", None)) is None:
            self._first_passes[iterator] = self._built_at[loader], empty_before

    def _if_first_batch(self, args: Arguments, kwargs: Keywords) -> Any:
        return self._first_passes.pop(args[0], None)

    def _check_first_batch(self, state: Any, batch: Any, error: BaseException | None) -> None:
        site, empty_before = state
        is_explained = self._epochs.empty > empty_before
        if isinstance(error, StopIteration) and not is_explained:
            self._epochs.report_no_batch(site)


def _iterates_as_paddles(sampler: Any) -> bool:
    methods = (getattr(type(sampler), name, None) for name in ("__iter__", "__len__"))
    return all(getattr(method, "__module__", "").startswith("paddle.") for method in methods)


def _watch_batch_readers(hooks: Hooks, epochs: Epochs) -> None:
    """Watches `paddle.batch`, which makes a function of a function and has no method to patch."""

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
