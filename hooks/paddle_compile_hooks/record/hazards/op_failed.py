"""`op-failed`: names the op behind an exception from `Executor.run`."""

from __future__ import annotations

import re
from typing import Any

from paddle_compile_hooks.record import user_sites
from paddle_compile_hooks.record.graphs import CONSTANT_OPS, Op, Var, ops_of
from paddle_compile_hooks.record.hazards import gpu_arch, id_range, short_batch
from paddle_compile_hooks.record.hazards.feeds import Feed, has_no_rows, parts_of, shape_of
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


def report(reporter: Reporter, error: BaseException, program: Any, feed: Any) -> None:
    """Reports the error, unless no op has raised it or a hazard has already explained it."""
    if type(error).__name__ == "EOFException" or not isinstance(error, Exception):
        return
    message = str(error)
    match = _OPERATOR.search(message)
    named = match and (match.group(1) or match.group(2))
    if not named or named == "read":  # the loader's thread has raised the real error
        return
    op_type = None if named.startswith(_ANY_PIR_KERNEL) else named
    stack = user_sites.stored_stack(message)
    site = user_sites.user_site_in(stack)
    first_part = (parts_of(feed) or [{}])[0]
    if not _is_explained(reporter, message, op_type, site, first_part):
        subject = f"{named}:{site}"
        # Only a new hazard is worth a search of the program.
        ops = _suspects(program, op_type, stack) if reporter.is_new(RULE, subject) else []
        reporter.report(_describe(subject, op_type, ops, site, message, first_part))


def _is_explained(
    reporter: Reporter, message: str, op_type: str | None, site: CallSite | None, feed: Feed
) -> bool:
    may_be_lookup = op_type is None or op_type in id_range.LOOKUPS
    return (
        (may_be_lookup and reporter.has_reported(id_range.RULE, f":{site}"))
        or (not feed and reporter.has_reported(short_batch.RULE, short_batch.QUEUED))
        or (bool(_OLD_GPU.search(message)) and reporter.has_reported(gpu_arch.RULE))
    )


def _suspects(program: Any, op_type: str | None, stack: list[CallSite]) -> list[Op]:
    """Returns the ops that fit the message. PIR's has no type, only the op's stack."""
    if op_type is None and not stack:
        return []
    ops = ops_of(program, None if op_type is None else [op_type], nested=True)
    ops = [op for op in ops if op.type not in CONSTANT_OPS and not op.type.startswith("builtin.")]
    return [op for op in ops if not stack or op.stack() == stack]


def _describe(
    subject: str, op_type: str | None, ops: list[Op], site: CallSite | None, text: str, feed: Feed
) -> Alert:
    types = list(dict.fromkeys(op.type for op in ops))
    name = op_type or " or ".join(types[:_MOST_LISTED])
    evidence = []
    cause = _CAUSE.search(text)
    if cause:
        evidence.append(f"Paddle says: {masked(cause.group(1))[:_LONGEST_CAUSE].rstrip('. ')}.")
    if len(types) == 1 and ops[0].slots():
        which = "Its" if len(ops) == 1 else f"{len(ops):,} ops fit the message; the first's"
        operands = [_operand(slot, var) for slot in ops[0].slots() for var in ops[0].inputs(slot)]
        evidence.append(f"{which} operands, as declared: {_listed(operands)}.")
    if feed:
        shapes = [f"{name} {list(shape_of(value))}" for name, value in feed.items()]
        evidence.append(f"Fed: {_listed(shapes)}.")
    return Alert(
        RULE,
        subject,
        title=f"{name} failed at run time" if name else "An op that Paddle does not name failed",
        evidence=" ".join(evidence),
        advice=_advice(feed),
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


def _operand(slot: str, var: Var) -> str:
    name = f"{slot}={var.name}" if var.name else slot
    return f"{name} {var.dtype}{list(var.shape)}" if var.dtype else name


def _listed(items: list[str]) -> str:
    rest = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")
