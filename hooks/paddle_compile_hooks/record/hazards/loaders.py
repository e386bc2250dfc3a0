"""Learns how many batches Paddle's loaders yield, without taking one from them."""

from __future__ import annotations

import weakref
from typing import Any, Iterable

from paddle_compile_hooks.record import user_sites
from paddle_compile_hooks.record.hazards.short_batch import Epoch, Epochs
from paddle_compile_hooks.record.user_sites import CallSite
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, first_argument

_LOADERS = ("paddle.io.reader", "paddle.base.reader")
_SAMPLERS = ("paddle.io.dataloader.batch_sampler", "paddle.fluid.dataloader.batch_sampler")
_ITERATORS = ("paddle.io.dataloader.dataloader_iter", "paddle.fluid.dataloader.dataloader_iter")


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
