"""Makes a span of each call of a hook point."""

from __future__ import annotations

import sys
from typing import Any

from paddle_compile_hooks import faults
from paddle_compile_hooks.origins import HOOKS_ROOT
from paddle_compile_hooks.points import details
from paddle_compile_hooks.points.table import Point
from paddle_compile_hooks.recorder import OpenSpan, Recorder
from paddle_compile_hooks.records import PASS, Detail
from paddle_compile_hooks.runs import Runs
from paddle_compile_hooks.user_sites import site_of
from paddle_compile_hooks.wrappers import Arguments, Function, Keywords, around

MAX_GRAPH_BREAKS = 20  # for each translated frame


class Spans:
    def __init__(self, recorder: Recorder, runs: Runs) -> None:
        self._recorder = recorder
        self._runs = runs
        self._graph_breaks: list[str] = []

    def spanning(self, original: Function, point: Point) -> Function:
        def enter(args: Arguments, kwargs: Keywords) -> tuple[OpenSpan, Point] | None:
            phase = self._phase(point)
            if phase is None:
                return None
            detail = self._describe(point, args)
            label = detail.subject if detail.role == PASS else None
            span = self._recorder.begin(phase, label or point.label, detail)
            return None if span is None else (span, point)

        return around(original, f"the hook on {point.target}", enter, self._leave)

    def noting_graph_breaks(self, original: Function) -> Function:
        def enter(args: Arguments, kwargs: Keywords) -> None:
            if len(self._graph_breaks) < MAX_GRAPH_BREAKS:
                self._graph_breaks.append(" ".join(str(args[0]).split())[: details.MAX_TEXT])

        return around(original, "noting graph breaks", enter)

    def _phase(self, point: Point) -> str | None:
        """None where the call is no part of compiling."""
        recorder = self._recorder
        spans, run = recorder.thread.spans, recorder.thread.run
        if not recorder.active or (recorder.builder is None and not point.starts_building):
            return None
        if run is not None:
            return "executor" if self._runs.compiling(run) else None
        if point.phase in ("optimizer", "backward") and not spans and recorder.in_dygraph():
            return None  # an eager training step shares these functions
        return spans[-1].phase if point.helper and spans else point.phase

    def _describe(self, point: Point, args: Arguments) -> Detail:
        if point.describe is None:
            return Detail()
        frame = sys._getframe()
        while frame.f_back is not None and frame.f_code.co_filename.startswith(HOOKS_ROOT):
            frame = frame.f_back
        try:
            detail: Detail = getattr(details, point.describe)(args)
            return detail._replace(caller=self._recorder.symbols.frame(site_of(frame)))
        except Exception as fault:
            faults.report(f"describing {point.target}", fault)
            return Detail()

    def _leave(
        self, state: tuple[OpenSpan, Point], result: Any, error: BaseException | None
    ) -> None:
        span, point = state
        detail, conclude = Detail(), details.CONCLUSIONS.get(point.describe or "")
        try:
            if conclude is not None and error is None:
                detail = conclude(result)._replace(graph_breaks=self._graph_breaks[:])
                self._graph_breaks.clear()
        finally:
            self._recorder.finish(span, detail._replace(final=point.final))
