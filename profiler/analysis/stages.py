"""The passes and stages that the C++ layer timed: as a ranked table, and as frames of stacks."""

from __future__ import annotations

import collections
import functools

from paddle_compile_hooks.origins import NATIVE
from profiler.analysis.compile_time import children_of, innermost_spans
from profiler.analysis.intervals import cut, merged, without
from profiler.analysis.model import Pass, Stretch
from profiler.analysis.samples import heaviest
from profiler.capture.model import CPP, Frame, Process, Sample, Span, Stack


def stage_in(stack: Stack) -> Frame | None:
    return next((frame for frame in reversed(stack) if frame.file == CPP), None)


def passes_of(process: Process) -> list[Pass]:
    """Each has its own time, without that of the stages that it calls, so that they add up."""
    children, by_name = children_of(process.spans), collections.defaultdict(list)
    for span in process.spans:
        if span.is_cpp:
            by_name[span.label].append(span)
    passes = []
    for name, spans in by_name.items():
        own = [span.seconds - sum(child.seconds for child in children[span.id]) for span in spans]
        phase = heaviest(zip((span.phase for span in spans), own))
        passes.append(Pass(name, spans[0].detail.role, phase or "", len(spans), sum(own)))
    return sorted(passes, key=lambda each: -each.seconds)


def with_stages(samples: list[Sample], process: Process, within: list[Stretch]) -> list[Sample]:
    """Puts the stages under the Python call that led there. Their times are exact, not sampled."""
    spans = [span for span in process.spans if span.is_cpp]
    if not spans:
        return samples
    by_id, pieces = {span.id: span for span in spans}, innermost_spans(spans)
    chains = {span.id: _chain(span, by_id) for span in spans}
    callers: dict[int, Stack] = {}  # by the outermost stage; Python stands still during it
    result = []
    for sample in samples:
        for start, end, piece in cut((sample.start, sample.end), pieces):
            stack = sample.stack
            if piece.span is not None:
                chain = chains[piece.span.id]
                python = tuple(frame for frame in stack if frame.origin != NATIVE)
                callers[chain[0].id] = python
                stack = _shared((*python, *_frames(chain), *stack[len(python) :]))
            result.append(Sample(start, end, stack, sample.phase))
    # A stage may begin, or even end, before the sampler has started.
    sampled = merged((sample.start, sample.end) for sample in samples)
    for gap in without((stretch[:2] for stretch in within), sampled):
        for start, end, (_, _, span) in cut(gap, pieces):
            if span is not None:
                chain = chains[span.id]
                python = callers.get(chain[0].id) or ((span.site,) if span.site else ())
                result.append(Sample(start, end, _shared((*python, *_frames(chain))), span.phase))
    return sorted(result)


def _chain(span: Span, stages: dict[int, Span]) -> list[Span]:
    return [*_chain(stages[span.parent], stages), span] if span.parent in stages else [span]


def _frames(chain: list[Span]) -> list[Frame]:
    return [Frame(CPP, 0, span.label, NATIVE) for span in chain]


@functools.lru_cache(maxsize=4096)
def _shared(stack: Stack) -> Stack:
    """The detectors judge each stack once, and know it by its identity."""
    return stack
