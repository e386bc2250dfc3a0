"""Puts the hooks of the tables on the installed Paddle."""

from __future__ import annotations

import functools

from paddle_compile_hooks.record.hazards import Watch
from paddle_compile_hooks.record.hazards.graphs import size_of
from paddle_compile_hooks.record.ops.legacy import LegacyOps
from paddle_compile_hooks.record.ops.pir import PirOps
from paddle_compile_hooks.record.ops.pir_reader import PirReader
from paddle_compile_hooks.record.points import inputs, predictors, sot
from paddle_compile_hooks.record.points.rescans import Measure, Rescans
from paddle_compile_hooks.record.points.runs import Runs
from paddle_compile_hooks.record.points.spans import Spans
from paddle_compile_hooks.record.points.unrolling import Unrolling
from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.record.timing import Timing
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.shared import capabilities
from paddle_compile_hooks.shared.hook_table import ACCESSORS, POINTS, RESULTS
from paddle_compile_hooks.shared.records import STEP

EAGER_CONTEXT = "_functional_dygraph_context_manager"  # set until `enable_static()`

_MEASURES: dict[str, Measure] = {
    "Block": lambda block: (len(block.ops if hasattr(block, "desc") else block), block),
    "Program": lambda program: (size_of(program), program.global_block()),
    "BlockDesc": lambda desc: (desc.op_size(), desc),
    "ProgramDesc": lambda desc: (desc.block(0).op_size(), desc),
}


def install(
    hooks: Hooks,
    recorder: Recorder,
    runs: Runs,
    watch: Watch | None,
    timing: Timing | None,
    cpp: bool,
) -> None:
    paddle, framework = capabilities.imported(), capabilities.module("paddle.base.framework")
    with hooks.installing("telling dynamic from static mode"):
        recorder.in_dygraph = getattr(framework, "_non_static_mode", framework.in_dygraph_mode)
        mode = getattr(framework, "global_var", None)
        mode = mode or capabilities.module("paddle.base.dygraph.base")
        recorder.is_eager_job = lambda: getattr(mode, EAGER_CONTEXT, None) is not None

    readers: dict[bool, LegacyOps | PirReader] = {}  # by whether the IR is PIR
    with hooks.installing("hooking the legacy ops"):
        # PIR's ops keep their own ids, and one process may build both kinds.
        legacy = readers[False] = LegacyOps(recorder, framework, 10**9 * paddle.has_pir, watch)
        legacy.install(hooks.patches)
    if paddle.has_pir:
        with hooks.installing("hooking PIR's ops"):
            reader = readers[True] = PirReader(recorder, watch, timing)
            PirOps(recorder, reader, framework).install(hooks.patches)
    translations = sot.Translations(recorder)
    if paddle.is_among(sot.SINCE):
        translations.install(hooks)
    Unrolling(recorder).install(hooks)

    spans, rescans = Spans(recorder, runs, translations), Rescans(recorder)
    runs.install(hooks)
    for point in POINTS:
        if paddle.is_among(point.since, point.before):
            hooks.add(f"paddle.{point.target}", functools.partial(spans.spanning, point=point))
    if paddle.is_among(predictors.SINCE):
        with hooks.installing(predictors.PART):
            predictors.Predictors(hooks, recorder, cpp)
    inputs.install(hooks, recorder)
    for target, name, since in ACCESSORS:
        owner, ops = target.split(":")[1].split(".")[0], readers.get(".pir:" in target)
        if paddle.is_among(since) and ops is not None:
            number = id if owner.endswith("Desc") else ops.block_number
            count = functools.partial(rescans.counted, name, _MEASURES[owner], number)
            hooks.add(f"paddle.{target}", count)
    for target, kind in RESULTS.items():
        hooks.until(f"paddle.{target}", functools.partial(_is_last_to_note, recorder, kind))


def _is_last_to_note(recorder: Recorder, kind: str, start: int) -> bool:
    """Notes a call's result. The optimizer's method also builds a static graph's update."""
    if any(span.is_of("optimizer") for span in recorder.thread.spans):
        return False
    if kind == STEP:
        recorder.steps.note()
    if recorder.is_starting:
        recorder.gave_result(kind, start)
    return kind != STEP or not recorder.steps.is_counting
