"""`short-batch`, in a loader: finds one that yields no batch, without taking one from it.

Where the number of samples is known, that tells. Any other loader shows by its first pass that it
is empty. A later pass may just find a stream dry.
"""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable, Iterator
from weakref import WeakKeyDictionary, WeakSet

from paddle_compile_hooks.record.hazards.reporting import Alert, Reporter, counted
from paddle_compile_hooks.record.hazards.short_batch import RULE
from paddle_compile_hooks.record.user_sites import CallSite, user_site
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import (
    Arguments,
    Function,
    Keywords,
    around,
    leave_traceback,
)

_PART = "the hazard check of paddle.batch"
_LOADERS = "paddle.{io,base}.reader:{Data,Generator}Loader"
_SAMPLERS = "paddle.{io,fluid}.dataloader.batch_sampler:{,Distributed}BatchSampler"
_ITERATORS = (
    "paddle.{io,base}.reader:GeneratorLoader",
    "paddle.{io,fluid}.dataloader.dataloader_iter:_DataLoaderIter{Single,Multi}Process",
)

# Each is the evidence and the advice.
_NO_SAMPLES = "Its data set has no samples.", "Check the data set's path and filters."
_EMPTY_PASS = (
    "Its first pass ended without one.",
    "Check that the data is there, and that it fills one batch for each device: "
    "with drop_last=True a shorter rest is dropped.",
)


class Loaders:
    """Watches batch samplers, the loaders that are iterated, and `paddle.batch`."""

    def __init__(self, hooks: Hooks, reporter: Reporter) -> None:
        self._hooks = hooks
        self._reporter = reporter
        self._reports = 0
        self._built_at: WeakKeyDictionary[Any, CallSite | None] = WeakKeyDictionary()
        self._if_empty: WeakKeyDictionary[Any, Callable[[], None]] = WeakKeyDictionary()
        self._judged: WeakSet[Any] = WeakSet()
        hooks.after(f"{_SAMPLERS}.__init__", self._note_built)
        hooks.watch(f"{_SAMPLERS}.__iter__", self._check_sampler)
        hooks.after(f"{_LOADERS}.__init__", self._note_built)
        hooks.watch(f"{_LOADERS}.__iter__", self._begin_pass, self._note_iterator)
        for iterators in _ITERATORS:
            hooks.watch(f"{iterators}.__next__", self._if_first_batch, self._check_first_batch)
        hooks.add("paddle:batch", self._watching_readers)

    def first_pass(self, loader: Any, site: CallSite | None) -> Callable[[], None] | None:
        """Returns what to call if the pass that begins yields nothing. None for a later pass."""
        if loader in self._judged:
            return None
        self._judged.add(loader)
        reports = self._reports

        def report() -> None:
            if self._reports == reports:  # or else a loader inside this one has explained it
                self._report(site, *_EMPTY_PASS)

        return report

    def _check_length(self, samples: int, size: int, drop_last: Any, site: CallSite | None) -> bool:
        """Reports a pass over too few samples for one batch, and returns whether it did."""
        if not samples:
            self._report(site, *_NO_SAMPLES)
        elif drop_last and samples < size:
            evidence = (
                f"This process gets {counted(samples, 'sample')}, fewer than the batch size "
                f"of {size:,}, and drop_last=True drops them."
            )
            advice = "Pass drop_last=False, or use a smaller batch size or more data."
            self._report(site, evidence, advice)
        return samples < (size if drop_last else 1)

    def _report(self, site: CallSite | None, cause: str, advice: str) -> None:
        self._reports += 1
        title, evidence = "A loader yields no batch", f"{cause} No step runs on it."
        self._reporter.report(Alert(RULE, f"no-batch:{site}", title, evidence, advice, site))

    def _note_built(self, args: Arguments, kwargs: Keywords, result: None) -> None:
        self._built_at[args[0]] = user_site()

    def _check_sampler(self, args: Arguments, kwargs: Keywords) -> None:
        """Checks it as a pass begins. Before, the data set may grow, or never be used."""
        sampler = args[0]
        samples = self._samples_of(sampler)
        if samples is not None and sampler not in self._judged:
            size = sampler.batch_size * getattr(sampler, "_acc_steps", 1)
            if self._check_length(samples, size, sampler.drop_last, self._built_at[sampler]):
                self._judged.add(sampler)

    def _samples_of(self, sampler: Any) -> int | None:
        """Returns None for a sampler of the user's, whose `__len__` may draw samples."""
        if not _iterates_as_paddles(sampler) or sampler not in self._built_at:
            return None
        if hasattr(sampler, "nranks"):
            return int(sampler.num_samples)
        return len(sampler.sampler) if _iterates_as_paddles(sampler.sampler) else None

    def _begin_pass(self, args: Arguments, kwargs: Keywords) -> Any:
        loader = args[0]
        has_length = self._samples_of(getattr(loader, "batch_sampler", None)) is not None
        if has_length or loader not in self._built_at:
            return None
        return self.first_pass(loader, self._built_at[loader])

    def _note_iterator(self, if_empty: Any, iterator: Any, error: BaseException | None) -> None:
        if error is None:
            self._if_empty[iterator] = if_empty

    def _if_first_batch(self, args: Arguments, kwargs: Keywords) -> Any:
        return self._if_empty.pop(args[0], None)

    def _check_first_batch(self, if_empty: Any, batch: Any, error: BaseException | None) -> None:
        if isinstance(error, StopIteration):
            if_empty()

    def _watching_readers(self, batch: Function) -> Function:
        """Wraps `paddle.batch`, which makes a function of a function and has no method to patch."""

        @functools.wraps(batch)
        def watched(reader: Any, batch_size: Any, drop_last: Any = False) -> Any:
            try:
                if not self._hooks.active or not callable(reader):
                    return batch(reader, batch_size, drop_last)
                return self._batched(batch, reader, batch_size, drop_last)
            except Exception:
                leave_traceback()
                raise

        return watched

    def _batched(self, batch: Function, reader: Function, size: Any, drop_last: Any) -> Function:
        """Sits on both sides of one `paddle.batch`, and passes everything on as it is."""
        site, is_judged = user_site(), False

        def check_samples(state: Any, samples: Any, error: BaseException | None) -> None:
            nonlocal is_judged
            # Only a list, an array or their like is asked: the user's `__len__` may do anything.
            is_plain = type(samples).__module__ in ("builtins", "numpy")
            length = operator.length_hint(samples, -1) if is_plain else -1
            if length >= 0 and not is_judged and self._hooks.active:
                is_judged = self._check_length(length, int(size), drop_last, site)

        batches = batch(around(reader, _PART, lambda *_: True, check_samples), size, drop_last)

        @functools.wraps(batches)
        def batch_reader() -> Iterator[Any]:
            nonlocal is_judged
            try:
                for each in batches():
                    is_judged = True
                    yield each
            except Exception:
                leave_traceback()
                raise
            if not is_judged and self._hooks.active:
                is_judged = True
                with faults.contained(_PART):
                    self._report(site, *_EMPTY_PASS)

        return batch_reader


def _iterates_as_paddles(sampler: Any) -> bool:
    methods = (getattr(type(sampler), name, None) for name in ("__iter__", "__len__"))
    return all(getattr(method, "__module__", "").startswith("paddle.") for method in methods)
