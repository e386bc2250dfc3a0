"""`short-batch`, in a feed: a batch that leaves a device empty, or has no rows."""

from __future__ import annotations

import math
from typing import Any, Container, Hashable, Iterable

from paddle_compile_hooks.record.graphs import Op, Var, in_both_irs, inputs_of, ops_of
from paddle_compile_hooks.record.hazards.feeds import Feed, has_no_rows, samples_in, shape_of
from paddle_compile_hooks.record.hazards.reporting import Alert, counted
from paddle_compile_hooks.record.user_sites import CallSite
from paddle_compile_hooks.shared import capabilities

RULE = "short-batch"
QUEUED = "queued"  # ends the subject of an empty batch that came from a started loader

# Over no rows these raise, or give NaN or infinity.
_REDUCTIONS = in_both_irs("mean max min reduce_mean reduce_max reduce_min")
# The legacy kernels of these raise or crash on an operand without rows. PIR's take it.
_REFUSING = ("mul", "matmul_v2", "concat")
# What comes out of these may have rows again.
_ADDING_ROWS = in_both_irs("pad while conditional_block recurrent py_func")


class Inputs:
    """What a program makes of the names in a feed."""

    def __init__(self, program: Any, names: Iterable[str]) -> None:
        # Paddle divides all among the devices but a learning rate or its like.
        split = [var for var in inputs_of(program, names) if var.shape and not var.is_persistable]
        self._split = [str(var.name) for var in split]
        self._data = [str(var.name) for var in split if not _is_setting(var)]
        self._need = _first_need_of_rows(program, self._data)
        self._rounds_up = capabilities.is_since(capabilities.SPLITS_UNEVENLY)

    def check_rows(self, feed: Feed, origin: str) -> list[Alert]:
        """Finds a batch with no rows. One empty input is none: an image may have no boxes."""
        if self._need is None or not all(has_no_rows(feed[name]) for name in self._data):
            return []
        name, op_type, site = self._need
        title = f"The batch fed to {name!r} has no rows"
        evidence = (
            f"{name!r} was fed the shape {list(shape_of(feed[name]))}. On an empty batch "
            f"{op_type} fails with an obscure error, or gives NaN or infinity."
        )
        advice = "Skip empty batches, and look for the filter or the split that made this one."
        return [Alert(RULE, f"{name}:{origin}", title, evidence, advice, site)]

    def check_split(self, feed: Feed, devices: int) -> list[Alert]:
        """Checks one batch that Paddle divides among the devices. An empty input goes to each."""
        for name in self._split:
            samples = filled = samples_in(feed[name])
            if samples > devices and self._rounds_up:  # 5 go to 4 devices as 2, 2, 1 and 0
                filled = math.ceil(samples / math.ceil(samples / devices))
            if 0 < filled < devices:
                fed = counted(samples, "sample")
                return [_short(f"A batch of {fed}", f"{name!r} was fed {fed}.", filled, devices)]
        return []


def check_parts(parts: int, devices: int) -> list[Alert]:
    """Checks a list that holds one feed for each device."""
    what, cause = f"A list of {counted(parts, 'feed')}", "Each device takes one feed of the list."
    return [_short(what, cause, parts, devices)] if parts < devices else []


def may_leave_idle(compiled: Any) -> bool:
    """Tells whether devices may go without data, as later releases allow without gradients."""
    has_loss = getattr(compiled, "_loss_name", None) is not None
    return not has_loss and capabilities.is_since(capabilities.SPLITS_UNEVENLY)


def _short(what: str, cause: str, filled: int, devices: int) -> Alert:
    return Alert(
        RULE,
        f"devices:{devices}",
        title=f"{what} leaves {devices - filled} of {devices} devices empty",
        evidence=f"{cause} Paddle raises an error for a device without data, and old GPU builds "
        "make an illegal memory access.",
        advice="Pass drop_last=True where the batches are made, or skip or pad the short batch.",
    )


def _is_setting(var: Var) -> bool:
    """Tells a float vector of fixed size, such as a scale. Integers may be a decoder's token."""
    return len(var.shape) == 1 and var.shape[0] > 0 and "float" in str(var.dtype)


def _first_need_of_rows(
    program: Any, names: Container[str | None]
) -> tuple[str, str, CallSite | None] | None:
    """Follows inputs that all have no rows to the first op that cannot do without them.

    Returns the input, and that op's type and line. A branch or a loop may be guarded, and is left
    out.
    """
    rows_from: dict[Hashable, str] = {}  # the input whose rows a variable has

    def input_of(var: Var) -> str | None:
        is_input = var.name in names and var.producer() is None
        return var.name if is_input else rows_from.get(var.key())

    for op in ops_of(program):
        batch = next(filter(input_of, op.all_inputs()), None)
        if batch is None or _may_add_rows(op, batch):
            continue
        name = str(input_of(batch))
        kept = [var for var in op.outputs() if var.shape[:1] == batch.shape[:1]]
        if op.type in _REFUSING or (op.type in _REDUCTIONS and not kept):
            return name, op.type, op.site()
        rows_from.update({var.key(): name for var in kept})
    return None


def _may_add_rows(op: Op, batch: Var) -> bool:
    if op.type in ("concat", "pd_op.concat"):
        return op.attribute("axis", 0) in (0, -len(batch.shape), None)
    return op.type in _ADDING_ROWS
