"""Splits each `Executor.run` that had to compile into its parts."""

from __future__ import annotations

from typing import Sequence

from paddle_compile_hooks.origins import NATIVE
from paddle_compile_hooks.records import RUN
from profiler.analysis.compile_time import Children, children_of, compiling_in, descendants
from profiler.analysis.intervals import cut, seconds_of, without
from profiler.analysis.model import Build, FirstRun
from profiler.analysis.samples import during, heaviest, tally
from profiler.capture.model import Sample, Span

INSTRUCTIONS = "build instructions (the first run, less an estimate of executing)"
UNSPLIT = "build instructions and execute once (no second run tells them apart)"
EXECUTE = "execute"


def compiled_runs(build: Build) -> list[Span]:
    children = children_of(build.process.spans)
    return [span for span in build.process.spans if span.detail.role == RUN and children[span.id]]


def first_compiles(build: Build) -> list[Span]:
    """Of each program. The later ones are recompiles."""
    return list({run.detail.program: run for run in reversed(compiled_runs(build))}.values())[::-1]


def first_run(run: Span, build: Build, children: Children) -> FirstRun:
    inside, warm = list(descendants(run, children)), run.warm_seconds
    compiling = compiling_in(run, children)
    parts = [
        (_name(span), sum(end - start for start, end, _ in cut(piece, compiling)))
        for span in inside
        for piece in without(
            [(span.start, span.end)], [(c.start, c.end) for c in children[span.id]]
        )
    ]
    unhooked = seconds_of(without(compiling, [(run.start, max(span.end for span in inside))]))
    parts.append((UNSPLIT if warm is None else INSTRUCTIONS, unhooked))
    parts.append((EXECUTE, run.seconds - seconds_of(compiling)))
    seconds = tally(parts)
    return FirstRun(
        site=run.site,
        ops=run.detail.ops,
        seconds=run.seconds,
        parts=tuple((name, seconds[name]) for name in dict(parts) if seconds[name] > 0),
        executing_seconds=warm,
        memory_growth=run.detail.memory_growth,
        native_function=_native_function(during(run, build.samples)),
    )


def _name(span: Span) -> str:
    if span.is_cpp:
        return f"run {span.label}"
    subject = span.detail.subject
    return f"run the {span.label} {subject}" if subject else span.label


def _native_function(samples: Sequence[Sample]) -> str | None:
    """The innermost of Paddle's own, since the leaf is usually the allocator or a container."""
    names = (
        (
            next(
                (
                    f.function
                    for f in reversed(s.stack)
                    if f.origin == NATIVE and f.function.startswith(("paddle::", "pir::"))
                ),
                "",
            ),
            s.seconds,
        )
        for s in samples
    )
    return heaviest((name, seconds) for name, seconds in names if name)
