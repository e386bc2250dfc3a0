"""report.json. A key that is added here is kept in every later release."""

from __future__ import annotations

import json
from typing import Any, Iterable, Sequence

from profiler.analysis.findings import fields_of
from profiler.analysis.model import Build, FirstRun, OpGroup, Profile, Startup, Tracing
from profiler.analysis.time.imports import Package
from profiler.capture.model import Predictor

SCHEMA = 1
MAX_ROWS = 200

_OP_FIELDS = "type build_seconds infer_shape_seconds"
_BREAK_FIELDS = "site reason count seconds eager_functions"


def render(profile: Profile) -> str:
    return json.dumps(summary(profile), indent=2) + "\n"


def summary(profile: Profile) -> dict[str, Any]:
    """Returns the report. The figures are the slowest process's; findings are of all."""
    build = profile.slowest
    process = build.process
    passes = _rows(build.passes, "name calls seconds phase")
    breaks = build.tracing.breaks if build.tracing else []
    builds = sorted(profile.builds, key=lambda each: -each.compile_seconds)
    return {
        "schema": SCHEMA,
        "complete": profile.complete,
        "ending": profile.ending.kind,
        **fields_of(process, "versions sampler fixes_applied"),
        **fields_of(build, "seconds compile_seconds phases"),
        **fields_of(build, "infer_shape_seconds infer_shape_estimated"),
        "startup": _startup(build.startup),
        "steps": process.steps
        and fields_of(process.steps, "count", seconds_each=build.step_seconds),
        "later": _rows(build.spells, "what site count seconds"),
        "imports": _imports(build.imports),
        "ops": {
            "total": None if process.attached else build.op_total,
            "timed": None if process.attached else len(build.ops),
        },
        "fix_comparisons": [each._asdict() for each in profile.comparisons],
        "findings": [finding.to_json() for finding in profile.findings],
        "op_types": [fields_of(g, _OP_FIELDS, count=g.ops) for g in build.op_types[:MAX_ROWS]],
        "series": [_series(group) for group in build.series[:MAX_ROWS]],
        "first_runs": [_first_run(run) for run in build.first_runs[:MAX_ROWS]],
        "predictors": [_predictor(each) for each in process.predictors[:MAX_ROWS]],
        "passes": passes if passes or process.cpp_is_timed else None,
        "graph_breaks": None if process.attached else _rows(breaks, _BREAK_FIELDS),
        "tracing": build.tracing and _tracing(build.tracing),
        "processes": [_process(each) for each in builds],
        "notes": profile.notes,
    }


def _rows(things: Sequence[object], names: str) -> list[dict[str, Any]]:
    return [fields_of(thing, names) for thing in things[:MAX_ROWS]]


def _parts(parts: Iterable[tuple[str, float]]) -> list[dict[str, Any]]:
    return [{"name": name, "seconds": seconds} for name, seconds in parts]


def _process(build: Build) -> dict[str, Any]:
    startup, rank = _startup(build.startup), build.process.rank
    return fields_of(build, "compile_seconds", name=build.label, rank=rank, startup=startup)


def _startup(startup: Startup | None) -> dict[str, Any] | None:
    if startup is None:
        return None
    others = {"next_result_seconds": startup.next_seconds, "parts": _parts(startup.parts.items())}
    return fields_of(startup, "seconds has_result ready_seconds", **others)


def _imports(roots: list[Package]) -> list[dict[str, Any]]:
    """Returns a row for each package. One that imports itself through another is counted once."""
    rows: dict[str, dict[str, Any]] = {}
    pending: list[tuple[Package, tuple[str, ...]]] = [(root, ()) for root in roots]
    for package, importers in pending:
        first = fields_of(package, "site", imported_by=package.importer)
        empty = {"package": package.name, "seconds": 0, "own_seconds": 0, **first}
        row = rows.setdefault(package.name, empty)
        row["seconds"] += 0 if package.name in importers else package.seconds
        row["own_seconds"] += package.own_seconds
        pending += [(child, (*importers, package.name)) for child in package.children]
    return sorted(rows.values(), key=lambda row: -row["seconds"])[:MAX_ROWS]


def _predictor(predictor: Predictor) -> dict[str, Any]:
    first_run = next(iter(predictor.run_seconds), None)
    return fields_of(predictor, "model site create_seconds runs cache", first_run_seconds=first_run)


def _tracing(tracing: Tracing) -> dict[str, Any]:
    retraces = [
        fields_of(r, "function seconds change", count=len(r.spans)) for r in tracing.retraces
    ]
    return fields_of(tracing, "graphs compiled_ops eager_ops", retraces=retraces[:MAX_ROWS])


def _series(group: OpGroup) -> dict[str, Any]:
    names = f"{_OP_FIELDS} site seconds_between growth"
    return fields_of(group, names, count=group.ops, activity=group.activity or None)


def _first_run(run: FirstRun) -> dict[str, Any]:
    others = {"parts": _parts(run.parts), "memory_growth_bytes": run.memory_growth}
    return fields_of(run, "site ops seconds native_function", **others)
