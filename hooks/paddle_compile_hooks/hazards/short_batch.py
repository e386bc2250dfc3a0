"""`short-batch`: a batch that leaves a device empty or has no rows, or no batch at all."""

from __future__ import annotations

import math
import threading
from typing import Any, Iterable, NamedTuple

from paddle_compile_hooks import capabilities
from paddle_compile_hooks.hazards.feeds import Feed, has_no_rows, samples_in, shape_of
from paddle_compile_hooks.hazards.graphs import Graph, Var
from paddle_compile_hooks.hazards.reporting import Hazard, Reporter, counted
from paddle_compile_hooks.user_sites import Site

RULE = "short-batch"
QUEUED = "queued"  # ends the subject of an empty batch that was seen ahead of its step

_EMPTY_DEVICE = (
    "Paddle raises an error for a device without data, and old GPU builds make an illegal memory "
    "access."
)
_DROP_LAST = "Pass drop_last=True where the batches are made, or skip or pad the short batch."


class Epoch(NamedTuple):
    """A pass over a known number of samples, and the line that batches them."""

    samples: int
    batch_size: int
    drop_last: bool
    site: Site | None

    @property
    def is_empty(self) -> bool:
        return self.samples < (self.batch_size if self.drop_last else 1)


def devices_to_fill(compiled: Any, executor: Any) -> int:
    """How many devices must each get a part of every batch of a `CompiledProgram`."""
    if not getattr(compiled, "_is_data_parallel", False):
        return 1
    if compiled._loss_name is None and capabilities.imported().splits_batches_unevenly:
        return 1  # a program without gradients may leave devices idle
    return len(compiled._get_places(executor.place, compiled._places))


class _Input(NamedTuple):
    is_setting: bool
    may_be_empty: bool


def _is_setting(var: Var) -> bool:
    """A float vector of fixed size, such as a scale. Integers may be a decoder's one token."""
    return len(var.shape) == 1 and var.shape[0] > 0 and "float" in str(var.dtype)


def _extended_inputs(graph: Graph) -> set[str | None]:
    """The names of those to which the program adds rows, as to a cache that begins empty."""
    joins = graph.ops(("concat", "pd_op.concat"), nested=True)
    return {
        var.name
        for op in joins
        for var in op.data_inputs()
        if op.attribute("axis", 0) in (0, -len(var.shape))
    }


class Batches:
    """Checks the feeds of one program, once it has learnt of their inputs."""

    def __init__(self, reporter: Reporter, devices: int) -> None:
        self.devices = devices
        self._reporter = reporter
        self._rounds_up = capabilities.imported().splits_batches_unevenly
        self._inputs: dict[str, _Input | None] = {}

    def knows_inputs(self, feed: Feed) -> bool:
        return feed.keys() <= self._inputs.keys()

    def learn_inputs(self, names: Iterable[str], graph: Graph) -> None:
        """What is no data gets None: a learning rate, which is not split, or an unknown name."""
        extended = _extended_inputs(graph)
        for name in names:
            var = graph.input(str(name))
            if var is None or var.is_persistable or not var.shape:
                self._inputs[name] = None
            else:
                self._inputs[name] = _Input(_is_setting(var), var.shape[0] == 0 or name in extended)

    def check_rows(self, feed: Feed, fed_at: Site | None = None) -> bool:
        """One empty input beside full ones is no empty batch: an image may have no boxes."""
        empty = []
        for name, value in feed.items():
            known = self._inputs[name]
            if known is None:
                continue
            if not has_no_rows(value):
                if not known.is_setting:
                    return False
            elif not known.may_be_empty:
                empty.append(name)
        if not empty:
            return False
        name = empty[0]
        hazard = Hazard(
            title=f"The batch fed to {name!r} has no rows",
            evidence=f"{name!r} was fed the shape {list(shape_of(feed[name]))}. Ops fail on an "
            "empty batch with errors that do not mention it, or give NaN.",
            advice="Skip empty batches, and look for the filter or the split that made this one.",
            culprit=None,
            user_site=fed_at,
        )
        self._reporter.report(RULE, f"{name}:{QUEUED if fed_at else 'fed'}", lambda: hazard)
        return True

    def check_split(self, feed: Feed) -> bool:
        """For one batch that Paddle divides among the devices. An empty input goes to each."""
        for name, value in feed.items():
            samples = samples_in(value)
            if self._inputs[name] and samples and self._is_short(samples):
                evidence = f"{name!r} was fed {counted(samples, 'sample')}."
                self._report_short(
                    f"A batch of {counted(samples, 'sample')}", evidence, self._filled_by(samples)
                )
                return True
        return False

    def check_parts(self, parts: int) -> bool:
        """For a list that holds one feed for each device."""
        if parts < self.devices:
            what = f"A list of {counted(parts, 'feed')}"
            self._report_short(what, "Each device takes one feed of the list.", parts)
        return parts < self.devices

    def foretell(self, epoch: Epoch, feed: Feed) -> None:
        """Warns of the epoch's last batch, if `feed` is by its size one of the epoch's batches."""
        last = epoch.samples % epoch.batch_size
        if epoch.drop_last or last == 0 or not self._is_short(last):
            return
        if epoch.batch_size in map(samples_in, feed.values()):
            evidence = (
                f"{counted(epoch.samples, 'sample')} in batches of {epoch.batch_size:,} leave "
                f"{last}, unless the script skips that batch."
            )
            what = f"The epoch's last batch, of {counted(last, 'sample')},"
            self._report_short(what, evidence, self._filled_by(last), epoch.site, count=1)

    def _is_short(self, samples: int) -> bool:
        return self._filled_by(samples) < self.devices

    def _filled_by(self, samples: int) -> int:
        """From 1.8 on, shares are rounded up: 5 samples go to 4 devices as 2, 2, 1 and 0."""
        if samples <= self.devices or not self._rounds_up:
            return min(samples, self.devices)
        return math.ceil(samples / math.ceil(samples / self.devices))

    def _report_short(
        self,
        what: str,
        evidence: str,
        filled: int,
        site: Site | None = None,
        count: int | None = None,
    ) -> None:
        title = f"{what} leaves {self.devices - filled} of {self.devices} devices empty"
        hazard = Hazard(title, f"{evidence} {_EMPTY_DEVICE}", _DROP_LAST, site)
        self._reporter.report(RULE, f"devices:{self.devices}", lambda: hazard, count)


class Epochs:
    """What the loaders have shown. `newest` waits there for the next step that is fed."""

    def __init__(self, reporter: Reporter) -> None:
        self.newest: Epoch | None = None
        self.empty = 0
        self._reporter = reporter

    def begin(self, epoch: Epoch) -> None:
        # A loader's own thread gives whole batches to each device, so none is split.
        if threading.current_thread() is threading.main_thread():
            self.newest = epoch

    def report_no_batch(self, site: Site | None, epoch: Epoch | None = None) -> None:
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
        hazard = Hazard("A loader yields no batch", f"{evidence} No step runs on it.", advice, site)
        self._reporter.report(RULE, f"no-batch:{site}", lambda: hazard)
