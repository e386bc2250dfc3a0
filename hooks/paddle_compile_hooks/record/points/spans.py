"""Makes a span of each call of a hook point."""

from __future__ import annotations

import sys
from typing import Any

from paddle_compile_hooks.record.points import details
from paddle_compile_hooks.record.points.runs import Runs
from paddle_compile_hooks.record.points.sot import Translations
from paddle_compile_hooks.record.recorder import OpenSpan, Recorder
from paddle_compile_hooks.record.user_sites import site_of
from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.runtime.wrappers import Arguments, Function, Keywords, around
from paddle_compile_hooks.shared.hook_table import Point
from paddle_compile_hooks.shared.origins import HOOKS_ROOT
from paddle_compile_hooks.shared.records import EXPORT, PASS, STEP, Detail


class Spans:
    def __init__(self, recorder: Recorder, runs: Runs, translations: Translations) -> None:
        self._recorder = recorder
        self._runs = runs
        self._translations = translations

    def spanning(self, original: Function, point: Point) -> Function:
        def enter(args: Arguments, kwargs: Keywords) -> tuple[OpenSpan, Point, Detail] | None:
            phase = self._phase(point)
            if phase is None:
                return None
            detail = self._describe(point, args)
            label = detail.subject if detail.role == PASS else None
            span = self._recorder.begin(phase, label or point.label, detail)
            return None if span is None else (span, point, detail)

        return around(original, f"the hook on {point.target}", enter, self._leave)

    def _phase(self, point: Point) -> str | None:
        """Returns the phase of a call, or None where it is no part of compiling."""
        recorder = self._recorder
        spans, run = recorder.thread.spans, recorder.thread.run
        if not recorder.active or (recorder.builder is None and not point.starts_building):
            return None
        if run is not None:
            return "executor" if self._runs.compiling(run) else None
        if point.phase in ("optimizer", "backward") and not spans and recorder.in_dygraph():
            return None  # an eager training step shares these functions
        return spans[-1].phase if point.helper and spans and not spans[-1].is_own else point.phase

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
        self, state: tuple[OpenSpan, Point, Detail], result: Any, error: BaseException | None
    ) -> None:
        span, point, began = state
        detail = Detail()
        try:
            if began.by_sot:
                detail = self._translations.conclusion(result)
        finally:
            self._recorder.finish(span, detail._replace(final=point.final))
        if began.role == EXPORT and error is None:
            self._recorder.gave_result(STEP, span.start)
