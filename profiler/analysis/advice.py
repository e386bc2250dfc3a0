"""Known stalls. They add advice and a fix to a finding; they never make one."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

from paddle_compile_hooks import fixes
from paddle_compile_hooks.origins import PADDLE
from profiler.analysis.findings import HAZARD, Finding
from profiler.capture.model import Process


class KnownStall(NamedTuple):
    functions: tuple[str, ...]  # of Paddle's
    cause: str
    rule: str | None = None


KNOWN_STALLS = (
    KnownStall(
        ("append_gradient_clip_ops",),
        "For each parameter, Paddle walks all ops to label the clipping ops, and for each of those "
        "walks the parameters again. The last op in the log and its shape inference are innocent.",
        "clip-rescan",
    ),
    KnownStall(
        ("_insert_cast_op", "_insert_allreduce_ops", "_insert_scale_loss_grad_ops"),
        "Each op that this pass inserts makes Paddle compare the whole block with its C++ copy.",
    ),
    KnownStall(
        ("find_true_prev_op", "find_true_post_op"),
        "AMP searches the whole block for the neighbour of each op that it looks at.",
    ),
    KnownStall(
        ("_is_inited_by",),
        "For each new parameter, Paddle searches the startup program for an initializer.",
    ),
    KnownStall(
        ("_update_param_device_map", "append_backward"),
        "For each parameter, Paddle searches the block for the op that uses or produces it.",
    ),
    KnownStall(
        ("_rename_arg_",),
        "Each gradient that is used more than once is renamed in all sums that are pending.",
    ),
    KnownStall(
        ("convert_with_cache",),
        "Paddle's cache of converted functions forgets a method as soon as it has been called.",
    ),
    KnownStall(
        ("_prune_unused_params",),
        "For each parameter, to_static searches the ops for one that uses it.",
    ),
    KnownStall(
        ("append_backward_ops",),
        "Backward lists all ops of the block several times for each op that it differentiates.",
    ),
    KnownStall(
        ("name_struct",), "Each call of a Layer lists all ops of the block, before and after."
    ),
    KnownStall(
        ("_reset_data_op_insertion_point",),
        "Each static.data searches the block for the end of the inputs.",
    ),
)

UNKNOWN_ADVICE = "The code is Paddle's: try a newer release, or report it with report.html."


def with_advice(finding: Finding, process: Process) -> Finding:
    culprit = finding.culprit
    if culprit is None or culprit.origin != PADDLE or finding.kind == HAZARD or finding.rule:
        return finding
    known = next((stall for stall in KNOWN_STALLS if culprit.function in stall.functions), None)
    cures = [fix.name for fix in fixes.select() if (culprit.file, culprit.function) in fix.cures]
    usable = set(process.fixes_available) - set(process.fixes_applied)
    fix = next((name for name in cures if name in usable or process.attached), None)
    if fix is not None:
        remedy = "Run with --fix, which builds the same program without this stall."
        if process.attached:
            remedy = "Start the job again with --fix, which removes this in the releases it knows."
    else:
        remedy = UNKNOWN_ADVICE if finding.kind != "slow" else finding.advice
    advice = f"{known.cause} {remedy}" if known else remedy
    return dataclasses.replace(finding, rule=known and known.rule, fix=fix, advice=advice)
