"""`op-failed`: names the op behind an exception from `Executor.run`."""

from __future__ import annotations

import re
from typing import Any

from paddle_compile_hooks.record import user_sites
from paddle_compile_hooks.record.hazards import gpu_arch, id_range, short_batch
from paddle_compile_hooks.record.hazards.feeds import Feed, has_no_rows, shape_of
from paddle_compile_hooks.record.hazards.graphs import Op, Var, graph_of
from paddle_compile_hooks.record.hazards.graphs.pir import CONSTANT_OPS
from paddle_compile_hooks.record.hazards.reporting import Alert, Reporter
from paddle_compile_hooks.record.user_sites import CallSite
from paddle_compile_hooks.shared.masking import masked

RULE = "op-failed"

_OPERATOR = re.compile(r"\[operator < (\S+) > error\]|Invoke operator (\S+) error")
_CAUSE = re.compile(r"^ *(?:\w*Error: |\(\w+\) )(.+)", re.MULTILINE)
_OLD_GPU = re.compile(r"arch mismatch|compute capability")
_ANY_PIR_KERNEL = "pd_kernel."
_MOST_LISTED = 8
_LONGEST_CAUSE = 300


def report(reporter: Reporter, error: Exception, program: Any, feed: Any) -> None:
    """Passes over what no op raised, and over what a hazard has already explained."""
    if type(error).__name__ == "EOFException" or isinstance(error, StopIteration):
        return
    message = str(error)
    match = _OPERATOR.search(message)
    named = match and (match.group(1) or match.group(2))
    if not named or named == "read":  # the loader's thread has raised the real error
        return
    op_type = None if named.startswith(_ANY_PIR_KERNEL) else named
    stack = user_sites.stored_stack(message)
    site = user_sites.user_site_in(stack)
    if _is_explained(reporter, message, op_type, site, feed):
        return

    def describe() -> Alert:
        ops = _suspects(program, op_type, stack)
        return _describe(op_type, ops, site, message, feed)

    reporter.report(RULE, f"{named}:{site}", describe)


def _is_explained(
    reporter: Reporter, message: str, op_type: str | None, site: CallSite | None, feed: Any
) -> bool:
    may_be_lookup = op_type is None or op_type in id_range.LOOKUPS
    return (
        (may_be_lookup and reporter.has_reported(id_range.RULE, f":{site}"))
        or (not feed and reporter.has_reported(short_batch.RULE, short_batch.QUEUED))
        or (bool(_OLD_GPU.search(message)) and reporter.has_reported(gpu_arch.RULE))
    )


def _suspects(program: Any, op_type: str | None, stack: list[CallSite]) -> list[Op]:
    """The ops that fit the message. PIR's gives no type, only the stack that built the op."""
    if op_type is None and not stack:
        return []
    ops = graph_of(program).ops(None if op_type is None else [op_type], nested=True)
    ops = [op for op in ops if op.type not in CONSTANT_OPS and not op.type.startswith("builtin.")]
    return [op for op in ops if not stack or op.stack() == stack]


def _describe(
    op_type: str | None, ops: list[Op], site: CallSite | None, message: str, feed: Any
) -> Alert:
    types = list(dict.fromkeys(op.type for op in ops))
    name = op_type or " or ".join(types[:_MOST_LISTED])
    evidence = []
    cause = _CAUSE.search(message)
    if cause:
        evidence.append(f"Paddle says: {masked(cause.group(1))[:_LONGEST_CAUSE].rstrip('. ')}.")
    if len(types) == 1 and ops[0].slots():
        which = "Its" if len(ops) == 1 else f"{len(ops):,} ops fit the message; the first's"
        evidence.append(f"{which} operands, as declared: {_operands(ops[0])}.")
    part = feed[0] if feed and not isinstance(feed, dict) else feed
    if part:
        evidence.append(f"Fed: {_fed_shapes(part)}.")
    return Alert(
        title=f"{name} failed at run time" if name else "An op that Paddle does not name failed",
        evidence=" ".join(evidence),
        advice=_advice(part or {}),
        culprit=site or (ops[0].site() if len(ops) == 1 else None),
    )


def _advice(feed: Feed) -> str:
    for name, value in feed.items():
        if has_no_rows(value):
            return f"{name!r} was fed no rows, which many ops refuse. Skip or pad such a batch."
    return (
        "Compare what was fed with what the op expects: values, and dimensions declared as -1, "
        "are checked only when the op runs."
    )


def _operands(op: Op) -> str:
    return _listed([_operand(slot, var) for slot in op.slots() for var in op.inputs(slot)])


def _operand(slot: str, var: Var) -> str:
    name = f"{slot}={var.name}" if var.name else slot
    return f"{name} {var.dtype}{list(var.shape)}" if var.dtype else name


def _fed_shapes(feed: Feed) -> str:
    return _listed([f"{name} {list(shape_of(value))}" for name, value in feed.items()])


def _listed(items: list[str]) -> str:
    rest = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")
