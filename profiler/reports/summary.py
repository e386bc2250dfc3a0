"""report.json. A key that is added here is kept in every later release."""

from __future__ import annotations

import json
from typing import Any

from profiler.analysis.findings import frame_json
from profiler.analysis.model import (
    Build,
    FirstRun,
    GraphBreak,
    OpGroup,
    Profile,
    Startup,
    Tracing,
)
from profiler.analysis.time.imports import Package
from profiler.capture.model import Predictor

SCHEMA = 1
MAX_ROWS = 200


def render(profile: Profile) -> str:
    return json.dumps(summary(profile), indent=2) + "\n"


def summary(profile: Profile) -> dict[str, Any]:
    """Returns the report. The figures are the slowest process's; findings are of all."""
    build = profile.slowest
    process = build.process
    passes = [each._asdict() for each in build.passes[:MAX_ROWS]]
    breaks = build.tracing.breaks if build.tracing else []
    return {
        "schema": SCHEMA,
        "complete": profile.complete,
        "ending": profile.ending.kind,
        "versions": process.versions,
        "sampler": process.sampler,
        "startup": build.startup and _startup(build.startup),
        "seconds": build.seconds,
        "steps": process.steps
        and {"count": process.steps.count, "seconds_each": build.step_seconds},
        "later": [
            {"what": s.what, "site": frame_json(s.site), "count": s.count, "seconds": s.seconds}
            for s in build.spells[:MAX_ROWS]
        ],
        "imports": _imports(build.imports),
        "compile_seconds": build.compile_seconds,
        "phases": build.phases,
        "infer_shape_seconds": build.infer_shape_seconds,
        "infer_shape_estimated": build.infer_shape_estimated,
        "ops": _op_counts(build),
        "fixes_applied": process.fixes_applied,
        "fix_comparisons": [each._asdict() for each in profile.comparisons],
        "findings": [finding.to_json() for finding in profile.findings],
        "op_types": [{"type": g.type, **_figures(g)} for g in build.op_types[:MAX_ROWS]],
        "series": [_series(group) for group in build.series[:MAX_ROWS]],
        "first_runs": [_first_run(run) for run in build.first_runs[:MAX_ROWS]],
        "predictors": [_predictor(each) for each in process.predictors[:MAX_ROWS]],
        "passes": passes if passes or process.cpp_is_timed else None,
        "graph_breaks": None if process.attached else [_break(each) for each in breaks[:MAX_ROWS]],
        "tracing": build.tracing and _tracing(build.tracing),
        "processes": [
            _process(each) for each in sorted(profile.builds, key=lambda b: -b.compile_seconds)
        ],
        "notes": profile.notes,
    }


def _process(build: Build) -> dict[str, Any]:
    return {
        "name": build.label,
        "rank": build.process.rank,
        "compile_seconds": build.compile_seconds,
        "startup": build.startup and _startup(build.startup),
    }


def _startup(startup: Startup) -> dict[str, Any]:
    parts = [{"name": name, "seconds": seconds} for name, seconds in startup.parts.items()]
    return {
        "seconds": startup.seconds,
        "has_result": startup.has_result,
        "next_result_seconds": startup.next_seconds,
        "ready_seconds": startup.ready_seconds,
        "parts": parts,
    }


def _imports(roots: list[Package]) -> list[dict[str, Any]]:
    """Returns a row for each package. One that imports itself through another is counted once."""
    rows: dict[str, dict[str, Any]] = {}
    pending: list[tuple[Package, tuple[str, ...]]] = [(root, ()) for root in roots]
    for package, importers in pending:
        first = {"site": frame_json(package.site), "imported_by": package.importer}
        empty = {"package": package.name, "seconds": 0, "own_seconds": 0, **first}
        row = rows.setdefault(package.name, empty)
        row["seconds"] += 0 if package.name in importers else package.seconds
        row["own_seconds"] += package.own_seconds
        pending += [(child, (*importers, package.name)) for child in package.children]
    return sorted(rows.values(), key=lambda row: -row["seconds"])[:MAX_ROWS]


def _predictor(predictor: Predictor) -> dict[str, Any]:
    return {
        "model": predictor.model,
        "site": frame_json(predictor.site),
        "create_seconds": predictor.create_seconds,
        "first_run_seconds": next(iter(predictor.run_seconds), None),
        "runs": predictor.runs,
        "cache": predictor.cache,
    }


def _break(each: GraphBreak) -> dict[str, Any]:
    return {
        "site": frame_json(each.site),
        "reason": each.reason,
        "count": each.count,
        "seconds": each.seconds,
        "eager_functions": each.eager_functions,
    }


def _tracing(tracing: Tracing) -> dict[str, Any]:
    retraces = [
        {"function": r.function, "count": len(r.spans), "seconds": r.seconds, "change": r.change}
        for r in tracing.retraces[:MAX_ROWS]
    ]
    return {
        "graphs": tracing.graphs,
        "compiled_ops": tracing.compiled_ops,
        "eager_ops": tracing.eager_ops,
        "retraces": retraces,
    }


def _op_counts(build: Build) -> dict[str, int | None]:
    if build.process.attached:
        return {"total": None, "timed": None}
    return {"total": build.op_total, "timed": len(build.ops)}


def _figures(group: OpGroup) -> dict[str, Any]:
    return {
        "count": group.ops,
        "build_seconds": group.build_seconds,
        "infer_shape_seconds": group.infer_shape_seconds,
    }


def _series(group: OpGroup) -> dict[str, Any]:
    return {
        "type": group.type,
        "site": frame_json(group.site),
        "activity": group.activity or None,
        **_figures(group),
        "seconds_between": group.seconds_between,
        "growth": group.growth,
    }


def _first_run(run: FirstRun) -> dict[str, Any]:
    return {
        "site": frame_json(run.site),
        "ops": run.ops,
        "seconds": run.seconds,
        "parts": [{"name": name, "seconds": seconds} for name, seconds in run.parts],
        "memory_growth_bytes": run.memory_growth,
        "native_function": run.native_function,
    }
