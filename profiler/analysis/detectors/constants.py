"""A large array that becomes an attribute of an op, and so is copied number by number."""

from __future__ import annotations

import functools
import operator
from typing import Iterator

from paddle_compile_hooks.shared.origins import PADDLE
from profiler.analysis.detectors.case import DELAY, Case, Precedence, detector
from profiler.analysis.findings import SLOW, Finding
from profiler.analysis.paddle_facts import CONSTANT_OP, VALUE_NAME
from profiler.analysis.stacks.activities import activity_of
from profiler.analysis.stacks.samples import grouped
from profiler.analysis.time.breakdowns import first_compiles
from profiler.analysis.time.intervals import between
from profiler.analysis.time.slices import Activity, Phase, Slice
from profiler.capture.model import Op

MIN_NUMBERS = 100_000
NUMBERS_PER_OP = 2000  # a program with so many for each op compiles for them, and not for its ops

WEIGHTS_ADVICE = (
    "Leave out the initializer. After the startup program has run, set the weights with "
    '`global_scope().find_var("{}").get_tensor().set(array, place)`.'
)
CONSTANT_ADVICE = "Feed the array as an input, or keep it in a parameter that is set once."


@detector(Precedence.CHORE - 1)  # it looks like the filling of weights, and has another cure
def detect(case: Case) -> Iterator[Finding]:
    constants = (op for op in case.build.ops if CONSTANT_OP in op.type)
    large = (op for op in constants if _numbers_in(op) >= MIN_NUMBERS)
    for site, ops in grouped(large, lambda op: op.site).items():
        building = {each.start: each for op in ops for each in _building(op, case)}
        is_weights = any(activity_of(each.stack) is Activity.FILLING for each in building.values())
        numbers = sum(map(_numbers_in, ops))
        runs = (
            run
            for run in first_compiles(case.build)
            if run.start > ops[0].start
            and run.detail.step != is_weights  # an initializer's op is in the startup program
            and numbers >= NUMBERS_PER_OP * (run.detail.ops or numbers)
        )
        running = (s for run in runs for s in between(run.start, run.end, case.unclaimed))
        slices = [*building.values(), *(s for s in running if is_weights or s.is_compile_time)]
        if not case.matters(slices, DELAY):
            continue
        name = _name_of(max(ops, key=_numbers_in), case)
        subject = f"The initializer of {name}" if is_weights else "An array"
        yield Finding(
            kind=SLOW,
            rule="large-constant",
            title=f"{subject} puts {numbers:,} numbers into the program",
            slices=slices,
            count=len(ops),
            culprit=site,
            leads_with_title=True,
            evidence=(
                f"They are an attribute of {ops[0].type}, so they are copied one by one as that "
                "op is built, and again whenever the program is copied or compiled."
            ),
            advice=WEIGHTS_ADVICE.format(name) if is_weights else CONSTANT_ADVICE,
        )


def _numbers_in(op: Op) -> int:
    return functools.reduce(operator.mul, (op.shapes and op.shapes[0]) or (), 1)


def _building(op: Op, case: Case) -> list[Slice]:
    """Returns the time that the op's line spent in Paddle, between the ops before and after it."""
    ops, index = case.build.ops, case.ops_before(op.start)
    start = ops[index - 2].start if index > 1 else float("-inf")
    end = ops[index].start if index < len(ops) else case.process.end

    def is_building(each: Slice) -> bool:
        if not each.stack:
            return op.start <= each.start < op.start + op.build_seconds
        calls = zip(each.stack, each.stack[1:])
        return any(caller == op.site and callee.origin == PADDLE for caller, callee in calls)

    nearby = between(start, end, case.unclaimed)
    return [each for each in nearby if each.phase is not Phase.EXECUTOR and is_building(each)]


def _name_of(op: Op, case: Case) -> str:
    """Returns the variable that the op fills. In PIR the next op gives it its name."""
    following = case.build.ops[case.ops_before(op.start) :][:1]
    named = VALUE_NAME.search(following[0].attributes or "") if following else None
    return named[1] if named else next(iter(op.outputs), "a weight")
