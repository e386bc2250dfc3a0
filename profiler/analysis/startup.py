"""Gives a name to every second from the job's launch to its first result."""

from __future__ import annotations

from typing import Iterator, Sequence, Tuple

from paddle_compile_hooks.records import BACKWARD, EXPORT, IMPORT, RUN, STEP
from profiler.analysis import activities
from profiler.analysis.intervals import cut, merged, seconds_of, without
from profiler.analysis.model import COLLECTING, Build, Startup
from profiler.analysis.samples import is_import, tally
from profiler.capture.model import Process, Sample

WAITING = "waiting"
UNNAMED = "unnamed"
OTHER_IMPORTS = IMPORT + "others"
SMALL_IMPORT_SHARE = 0.02
BETWEEN_CALLS_SECONDS = 0.05  # less than this outside a model is still the same call of it
LAST_SAMPLES_SECONDS = 1.0  # a killed job's may be lost

Claim = Tuple[float, float, str]


def startup_of(build: Build, samples: Sequence[Sample], waits: Sequence[Sample]) -> Startup | None:
    """`samples` are all of the process's, and `waits` those of them in which it was blocked."""
    process = build.process
    if process.launch is None:
        return None
    result = _first_result(process, samples)
    end = process.end if result is None else result
    unnamed, named = without([(process.launch, end)], process.pauses), []
    whole = seconds_of(unnamed)
    for claims in _claims(build, samples, waits):
        named += [(a, b, claim[2]) for claim in claims for a, b, _ in cut(claim[:2], unnamed)]
        unnamed = without(unnamed, merged(claim[:2] for claim in claims))
    named = sorted([*named, *((start, stop, UNNAMED) for start, stop in unnamed)])
    return Startup(whole, result is not None, _parts(named, whole), named)


def _claims(
    build: Build, samples: Sequence[Sample], waits: Sequence[Sample]
) -> Iterator[list[Claim]]:
    """What was measured comes before what was sampled. Those of one list do not overlap."""
    process = build.process
    names = {stack: activities.activity_of(stack) for stack in {sample.stack for sample in samples}}
    yield from ([prelude] for prelude in process.preludes)
    yield [(s.start, s.end, names[s.stack]) for s in samples if is_import(s.stack)]
    yield [(start, end, COLLECTING) for start, end in merged(process.collections)]
    yield [(s.start, s.end, WAITING) for s in waits if names[s.stack] != activities.DATA]
    yield [(start, end, phase) for start, end, phase in build.stretches]
    runs = [span for span in process.spans if span.detail.role == RUN]
    yield [
        (*run, activities.FILLING)
        for run in merged((r.start, r.end) for r in runs if not r.detail.step)
    ]
    yield [(*call, activities.FIRST_STEP) for call in merged(process.results.values())]
    yield [(sample.start, sample.end, names[sample.stack]) for sample in samples]


def _first_result(process: Process, samples: Sequence[Sample]) -> float | None:
    """A step, or else a backward pass. A dynamic job that only predicts has its model's call."""
    called = _first_model_call(process, samples)
    sampled = merged(sample[:2] for sample in samples)
    for kind in filter(process.results.__contains__, (STEP, BACKWARD)):
        start, end = process.results[kind]
        unseen = seconds_of(
            without([(called or start, start)], merged([*sampled, *process.pauses]))
        )
        if called is None or unseen <= max(1.0, (start - called) / 2):
            return end
    return called


def _first_model_call(process: Process, samples: Sequence[Sample]) -> float | None:
    """When it returned. A call in which the job dies, or that only builds ops, gives no result."""
    exports = merged((span.start, span.end) for span in process.spans if span.detail.role == EXPORT)
    calls = without((s[:2] for s in samples if activities.calls_a_model(s.stack)), exports)
    calls += [call[:2] for call in process.traced_calls]
    joined = merged((start, end + BETWEEN_CALLS_SECONDS) for start, end in calls)
    if not joined or any(op.phase == "construct" for op in process.ops):
        return None
    end = joined[0][1] - BETWEEN_CALLS_SECONDS
    is_over = (
        process.complete and process.error is None
    ) or end + LAST_SAMPLES_SECONDS < process.end
    return min(end, process.end) if is_over else None


def _parts(named: Sequence[Claim], whole: float) -> dict[str, float]:
    """In the order in which each began."""
    seconds = tally((name, end - start) for start, end, name in named)

    def shown(name: str) -> str:
        is_small = name.startswith(IMPORT) and seconds[name] < SMALL_IMPORT_SHARE * whole
        return OTHER_IMPORTS if is_small else name

    parts = dict.fromkeys((shown(name) for _, _, name in named), 0.0)
    for name, part in seconds.items():
        parts[shown(name)] += part
    return parts
