"""What `diff` prints, `diff.json` and `diff.html`. A key of the JSON is kept for ever."""

from __future__ import annotations

import json
from typing import Any, Callable, Iterator, Mapping

from paddle_compile_hooks.shared import cache_outcomes
from profiler.analysis.findings import frame_json
from profiler.analysis.wording import duration, model_name
from profiler.compare.comparison import (
    NOISE_SECONDS,
    Change,
    Comparison,
    FindingChange,
    PredictorChange,
    verdict,
)
from profiler.compare.programs import COMPARED, Sameness
from profiler.compare.sites import Site
from profiler.reports.colours import phase_colours, startup_colours
from profiler.reports.digest import Digest, Listing
from profiler.reports.html.differential import differential_calls
from profiler.reports.html.page import render_template

SCHEMA = 1
PRINTED_ROWS = 6
MAX_ROWS = 200

_HEADINGS = ("before", "after", "change", "%")


def digest(comparison: Comparison, names: tuple[str, str]) -> Digest:
    times = {**comparison.phases, "all": comparison.compile_seconds}
    launch = {
        n: c for n, c in comparison.launch_parts.items() if sum(filter(None, c)) >= NOISE_SECONDS
    }
    passes = {name: change for name, change in comparison.passes.items() if change.exceeds_noise}
    sites = {str(site): change for site, change in _changed_sites(comparison).items()}
    ops = {**_first(comparison.op_types, PRINTED_ROWS), "all": comparison.ops}
    findings = [(_finding_label(f), *time_cells(f.seconds)) for f in comparison.findings]
    predictors = [(_predictor_label(p), *time_cells(p.making)) for p in comparison.predictors]
    return Digest(
        " → ".join(names),
        verdict(comparison),
        [
            _listing("Phase", times, time_cells),
            _listing("Part of the launch", launch, time_cells),
            Listing(("Making a predictor", *_HEADINGS), predictors[:MAX_ROWS]),
            _listing("C++ that changed most", _first(passes, PRINTED_ROWS), time_cells),
            _listing("Sites that changed most", _first(sites, PRINTED_ROWS), time_cells),
            _listing("Ops", ops if any(comparison.ops) else {}, count_cells),
            Listing(("Findings", *_HEADINGS), findings),
        ],
        [_program(comparison.program), *_fixes(comparison)]
        + [f"Note: {note}." for note in comparison.notes],
    )


def as_json(comparison: Comparison) -> str:
    summary = {
        "schema": SCHEMA,
        "compile_seconds": _figures(comparison.compile_seconds),
        "ops": _figures(comparison.ops),
        "program": {**comparison.program._asdict(), "compared": COMPARED},
        "endings": {"before": comparison.before.ending.kind, "after": comparison.after.ending.kind},
        "startup_seconds": _figures(comparison.launch_seconds),
        "startup_parts": _all_figures(comparison.launch_parts),
        "predictors": [
            {
                "model": change.latest.model,
                "cache": {side: each and each.cache for side, each in change._asdict().items()},
                "create_seconds": _figures(change.making),
            }
            for change in comparison.predictors
        ],
        "phases": _all_figures(comparison.phases),
        "passes": _all_figures(comparison.passes),
        "sites": [
            {**(frame_json(site.frame) or {}), "line": site.frame.line or None, **_figures(change)}
            for site, change in _first(comparison.sites, MAX_ROWS).items()
        ],
        "op_types": _all_figures(comparison.op_types),
        "findings": [
            {
                "status": change.status,
                "before": change.before and change.before.to_json(),
                "after": change.after and change.after.to_json(),
                "seconds": _figures(change.seconds),
            }
            for change in comparison.findings
        ],
        "notes": comparison.notes,
    }
    return json.dumps(summary, indent=2) + "\n"


def as_html(comparison: Comparison, names: tuple[str, str]) -> str:
    builds = comparison.before.slowest, comparison.after.slowest
    calls = differential_calls(*builds)
    is_whole = not comparison.cut_short
    return render_template(
        "diff.html",
        comparison=comparison,
        names=names,
        builds=builds,
        headline=verdict(comparison),
        program=_program(comparison.program),
        fixes=list(_fixes(comparison)),
        sites=_first(_changed_sites(comparison), MAX_ROWS),
        predictors=comparison.predictors[:MAX_ROWS],
        tints=startup_colours(comparison.launch_parts),
        colours=phase_colours(comparison.phases),
        time_cells=time_cells,
        count_cells=count_cells,
        markdown=digest(comparison, names).markdown(),
        data={
            "calls": calls,
            "changed": [is_whole and Change(*row[2]).exceeds_sampling_noise for row in calls],
        },
    )


def time_cells(change: Change) -> list[str]:
    cells = _cells(change, lambda seconds: duration(seconds) if seconds else "0")
    is_noise = change.difference is not None and not change.exceeds_noise
    return [*cells[:2], "noise", ""] if is_noise else cells


def count_cells(change: Change) -> list[str]:
    return _cells(change, "{:,}".format)


def _cells(change: Change, text: Callable[[float], str]) -> list[str]:
    """Returns before, after, and the change in itself and in percent."""
    cells = ["-" if value is None else text(value) for value in change]
    if change.difference is None:
        return [*cells, "-", "-"]
    sign = "+" if change.difference > 0 else "-" if change.difference < 0 else ""
    percent = "-" if change.percent is None else f"{sign}{abs(change.percent):,.0f}%"
    return [*cells, sign + text(abs(change.difference)), percent]


def _listing(
    title: str, changes: Mapping[str, Change], cells: Callable[[Change], list[str]]
) -> Listing:
    return Listing((title, *_HEADINGS), [(name, *cells(each)) for name, each in changes.items()])


def _changed_sites(comparison: Comparison) -> dict[Site, Change]:
    return {
        site: change
        for site, change in comparison.sites.items()
        if (change.exceeds_noise if site.is_executor else change.exceeds_sampling_noise)
    }


def _first(changes: Mapping[Any, Change], count: int) -> dict[Any, Change]:
    return dict(list(changes.items())[:count])


def _figures(change: Change) -> dict[str, float | None]:
    return {**change._asdict(), "change": change.difference, "percent": change.percent}


def _all_figures(changes: Mapping[str, Change]) -> dict[str, dict[str, float | None]]:
    return {name: _figures(change) for name, change in changes.items()}


def _finding_label(change: FindingChange) -> str:
    return f"{change.status}: {change.latest.title} ({change.latest.kind})"


def _predictor_label(change: PredictorChange) -> str:
    before, after = (each.cache if each else "not made" for each in change)
    is_off = before == after == cache_outcomes.OFF
    return model_name(change.latest) + ("" if is_off else f" (cache: {before} → {after})")


def _program(program: Sameness) -> str:
    if program.same is None:
        return f"Whether the programs are the same is not known: {program.reason}."
    if program.same:
        return f"The programs are the same, as far as a capture tells. {COMPARED}"
    return f"The programs differ: {program.reason}. {COMPARED}"


def _fixes(comparison: Comparison) -> Iterator[str]:
    for name, profile in (("before", comparison.before), ("after", comparison.after)):
        if profile.slowest.process.fixes_applied:
            yield f"Fixes applied {name}: {', '.join(profile.slowest.process.fixes_applied)}."
