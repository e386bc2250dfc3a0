"""A Python loop that is copied into the program once for each iteration, with or without end."""

from __future__ import annotations

from typing import Iterator, Sequence

from profiler.analysis import wording
from profiler.analysis.detectors.case import STALL, Case, Precedence, detector
from profiler.analysis.findings import HAZARD, SLOW, Finding
from profiler.analysis.paddle_facts import PARAMETER_OP
from profiler.analysis.stacks.samples import grouped
from profiler.analysis.time.intervals import Interval, merged, seconds_in
from profiler.analysis.time.slices import Activity, Phase
from profiler.capture.model import Op, Unrolled

MIN_OPS = 500  # fewer burden neither the build nor the executor
MIN_OP_SHARE = 0.25

ENDLESS_CAUSE = (
    "It walks the rows of a tensor whose first dimension is unknown, and in a graph that never "
    "raises the IndexError which would end it."
)
ENDLESS_ADVICE = (
    "Apply the op to the whole tensor at once, or write `for i in range(paddle.shape(x)[0]):` as "
    "a statement, which to_static keeps as a loop; or give that dimension a fixed size."
)
ADVICE = (
    "Make the bound a tensor, as in `for i in range(paddle.to_tensor(n)):`. Then to_static builds "
    "the body once, inside a `while` op."
)


@detector(Precedence.HAZARD)
def detect_endless(case: Case) -> Iterator[Finding]:
    for loop in case.process.unrolled:
        if _is_endless(loop, case):
            title = f"A loop in {wording.name_of(loop.site)} adds ops without end"
            yield _finding(HAZARD, title, [loop], case, ENDLESS_CAUSE, ENDLESS_ADVICE)


@detector(Precedence.TIMED - 2)
def detect(case: Case) -> Iterator[Finding]:
    ending = (loop for loop in case.process.unrolled if not _is_endless(loop, case))
    repeating = (loop for loop in ending if _reuses_its_weights(_ops_of(loop, case)))
    by_site = grouped(repeating, lambda loop: loop.site)
    if not by_site:
        return
    forward = sum(Phase.of(op.span) is not Phase.BACKWARD for op in case.build.ops)
    least = max(MIN_OPS, MIN_OP_SHARE * forward)
    blamed: list[Unrolled] = []
    for site, loops in sorted(by_site.items(), key=lambda item: -seconds_in(_times_of(item[1]))):
        is_nested = any(outer.start <= loops[0].start <= outer.end for outer in blamed)
        if not is_nested and sum(len(_ops_of(loop, case)) for loop in loops) >= least:
            title = (
                f"A loop in {wording.name_of(site)} is copied into the program in each iteration"
            )
            later = "Each later pass, and the executor, pays for these ops again."
            finding = _finding(SLOW, title, loops, case, later, ADVICE)
            if case.matters(finding.slices, STALL):
                blamed += loops
                yield finding


def _finding(
    kind: str, title: str, loops: Sequence[Unrolled], case: Case, cause: str, advice: str
) -> Finding:
    iterations = sum(loop.iterations for loop in loops)
    ops = sum(len(_ops_of(loop, case)) for loop in loops)
    each = wording.counted(max(round(ops / iterations), 1), "op")
    return Finding(
        kind=kind,
        rule="unrolled-loop",
        title=title,
        cause="an unrolled loop",
        slices=[s for s in case.during(_times_of(loops)) if s.activity is Activity.COMPILING],
        count=iterations,
        culprit=loops[0].site,
        evidence=f"{iterations:,} iterations added {ops:,} ops, {each} per iteration. {cause}",
        advice=advice,
    )


def _times_of(loops: Sequence[Unrolled]) -> list[Interval]:
    return merged((loop.start, loop.end) for loop in loops)


def _ops_of(loop: Unrolled, case: Case) -> Sequence[Op]:
    return case.ops_between(loop.start, loop.end)


def _is_endless(loop: Unrolled, case: Case) -> bool:
    """Whether it has no bound, and no `break` or `zip` let the job finish or build other ops."""
    process = case.process
    if not loop.unbounded or (process.complete and not process.error):
        return False
    kinds = {op.type for op in _ops_of(loop, case)}
    return all(op.type in kinds for op in case.build.ops[case.ops_before(loop.end) :])


def _reuses_its_weights(ops: Sequence[Op]) -> bool:
    """Whether the later iterations use the same weights. A stack of distinct layers does not."""
    made = {name for op in ops if not PARAMETER_OP.search(op.type) for name in op.outputs}
    early, late = (
        {name for op in half for name in op.inputs} - made
        for half in (ops[: len(ops) // 2], ops[len(ops) // 2 :])
    )
    return bool(ops) and len(late - early) <= len(early) / 4
