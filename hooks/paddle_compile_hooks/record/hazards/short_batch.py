"""`short-batch`, in a feed: a batch that leaves a device empty, or has no rows."""

from __future__ import annotations

import math
from typing import Any, Container, Hashable, Iterable, NamedTuple

from paddle_compile_hooks.record.hazards.feeds import Feed, has_no_rows, samples_in, shape_of
from paddle_compile_hooks.record.hazards.graphs import Graph, Op, Var
from paddle_compile_hooks.record.hazards.reporting import Alert, Reporter, counted
from paddle_compile_hooks.record.user_sites import CallSite
from paddle_compile_hooks.shared import capabilities

RULE = "short-batch"
QUEUED = "queued"  # ends the subject of an empty batch that came from a started loader

_EMPTY_DEVICE = (
    "Paddle raises an error for a device without data, and old GPU builds make an illegal memory "
    "access."
)
_DROP_LAST = "Pass drop_last=True where the batches are made, or skip or pad the short batch."


# Over no rows these raise, or give NaN or infinity.
_REDUCTIONS = frozenset(
    {"mean", "reduce_mean", "reduce_max", "reduce_min", "pd_op.mean", "pd_op.max", "pd_op.min"}
)
# The legacy kernels of these raise or crash on an operand without rows. PIR's take it.
_REFUSING = frozenset({"mul", "matmul_v2", "concat"})
_CONCATS = ("concat", "pd_op.concat")
# What comes out of these may have rows again.
_ADDING_ROWS = frozenset(
    {"pad", "pd_op.pad", "while", "conditional_block", "recurrent", "py_func", "pd_op.py_func"}
)


class Need(NamedTuple):
    """An op that needs the rows of an input, and the user's line that built it."""

    input: str
    op_type: str
    site: CallSite | None


def devices_of(compiled: Any, executor: Any) -> int:
    """How many devices a `CompiledProgram` runs on."""
    if not getattr(compiled, "_is_data_parallel", False):
        return 1
    return len(compiled._get_places(executor.place, compiled._places))


def may_leave_devices_idle(compiled: Any) -> bool:
    """Later releases let a program without gradients do so."""
    has_loss = getattr(compiled, "_loss_name", None) is not None
    return not has_loss and capabilities.imported().splits_batches_unevenly


class _Inputs(NamedTuple):
    """What a program makes of the names in a feed."""

    split: list[str]  # all but a learning rate or its like, and unknown names
    data: list[str]  # those of them that are no settings
    need: Need | None


def _is_split(var: Var) -> bool:
    return bool(var.shape) and not var.is_persistable


def _is_setting(var: Var) -> bool:
    """A float vector of fixed size, such as a scale. Integers may be a decoder's one token."""
    return len(var.shape) == 1 and var.shape[0] > 0 and "float" in str(var.dtype)


class Batches:
    """Checks the feeds of one program, once it has learnt of their inputs."""

    def __init__(self, reporter: Reporter, devices: int) -> None:
        self.devices = devices
        self._reporter = reporter
        self._rounds_up = capabilities.imported().splits_batches_unevenly
        self._inputs: dict[frozenset[str], _Inputs] = {}

    def knows_inputs(self, names: Iterable[str]) -> bool:
        return frozenset(names) in self._inputs

    def learn_inputs(self, names: Iterable[str], graph: Graph) -> None:
        found = {name: graph.input(str(name)) for name in names}
        split = {name: var for name, var in found.items() if var and _is_split(var)}
        data = [name for name, var in split.items() if not _is_setting(var)]
        self._inputs[frozenset(found)] = _Inputs(list(split), data, first_need_of_rows(graph, data))

    def check_rows(self, feed: Feed, fed_at: CallSite | None = None) -> bool:
        """One empty input beside full ones is no empty batch: an image may have no boxes."""
        _, data, need = self._inputs[frozenset(feed)]
        if need is None or not all(has_no_rows(feed[name]) for name in data):
            return False
        name = need.input
        hazard = Alert(
            title=f"The batch fed to {name!r} has no rows",
            evidence=f"{name!r} was fed the shape {list(shape_of(feed[name]))}. On an empty batch "
            f"{need.op_type} fails with an obscure error, or gives NaN or infinity.",
            advice="Skip empty batches, and look for the filter or the split that made this one.",
            culprit=need.site,
            user_site=fed_at,
        )
        self._reporter.report(RULE, f"{name}:{QUEUED if fed_at else 'fed'}", lambda: hazard)
        return True

    def check_split(self, feed: Feed) -> bool:
        """For one batch that Paddle divides among the devices. An empty input goes to each."""
        for name in self._inputs[frozenset(feed)].split:
            samples = samples_in(feed[name])
            if samples and self._is_short(samples):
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

    def _is_short(self, samples: int) -> bool:
        return self._filled_by(samples) < self.devices

    def _filled_by(self, samples: int) -> int:
        """From 1.8 on, shares are rounded up: 5 samples go to 4 devices as 2, 2, 1 and 0."""
        if samples <= self.devices or not self._rounds_up:
            return min(samples, self.devices)
        return math.ceil(samples / math.ceil(samples / self.devices))

    def _report_short(self, what: str, evidence: str, filled: int) -> None:
        title = f"{what} leaves {self.devices - filled} of {self.devices} devices empty"
        hazard = Alert(title, f"{evidence} {_EMPTY_DEVICE}", _DROP_LAST, None)
        self._reporter.report(RULE, f"devices:{self.devices}", lambda: hazard)


def first_need_of_rows(graph: Graph, names: Container[str | None]) -> Need | None:
    """Follows inputs that all have no rows to the first op that cannot do without them.

    A branch or a loop may be guarded, and is left out.
    """
    rows_from: dict[Hashable, str] = {}  # the input whose rows a variable has

    def input_of(var: Var) -> str | None:
        is_input = var.name in names and var.producer() is None
        return var.name if is_input else rows_from.get(var.key)

    for op in graph.ops():
        batch = next((var for var in op.all_inputs() if input_of(var)), None)
        if batch is None or _may_add_rows(op, batch):
            continue
        name = str(input_of(batch))
        kept = [var for var in op.outputs() if var.shape[:1] == batch.shape[:1]]
        if op.type in _REFUSING or (op.type in _REDUCTIONS and not kept):
            return Need(name, op.type, op.site())
        rows_from.update({var.key: name for var in kept})
    return None


def _may_add_rows(op: Op, batch: Var) -> bool:
    if op.type in _CONCATS:
        return op.attribute("axis", 0) in (0, -len(batch.shape), None)
    return op.type in _ADDING_ROWS
