"""The first screen. All of the user's names pass through `as_text`, so that they stay text."""

from __future__ import annotations

import io
import itertools
import sys
from pathlib import Path
from typing import IO, Callable, Container, Iterable, Mapping, Sequence

from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from paddle_compile_hooks.runtime import faults
from paddle_compile_hooks.shared import cache_outcomes
from paddle_compile_hooks.shared.records import FINISHED
from profiler.analysis import wording
from profiler.analysis.findings import HAZARD, REPEATED_WORK, SUPERLINEAR, Finding
from profiler.analysis.model import Build, OpGroup, Profile, Startup, Tracing
from profiler.analysis.time.breakdowns import costly_passes
from profiler.capture.model import Frame, Predictor
from profiler.reports.colours import startup_colours
from profiler.reports.escaping import one_line

MAX_FINDINGS = 5
MAX_ROWS = 5
OWN_ROWS = 2
BAR_WIDTH = 30
PIPED_WIDTH = 120
STARTUP_BAR_WIDTH = 76
LEAST_SPELL_SECONDS = 0.05
MIN_PART_SHARE = 0.02
PART_MARKS = "#=%+@*x~o:"  # where there are no colours to tell the parts apart

_OP_HEADINGS = "ops", "building", "infer-shape"
_COLOURS = {HAZARD: "red", SUPERLINEAR: "red", REPEATED_WORK: "yellow"}


def make_console(stream: IO[str] | None) -> Console:
    """Returns a console. A script's `sys.stderr` may be None, or have nothing but `write`."""
    is_terminal = getattr(stream, "isatty", bool)()
    return Console(
        file=stream, width=None if is_terminal else PIPED_WIDTH,
        markup=False, highlight=False, emoji=False, force_jupyter=False,
    )  # fmt: skip


def show(stream: IO[str] | None, print_to: Callable[[Console], None]) -> None:
    """Writes what `print_to` prints. Rich must not: at a broken pipe it ends the process."""
    console = make_console(stream)
    console.begin_capture()
    print_to(console)
    console.file = io.StringIO()
    text = console.end_capture()
    if stream is None or stream is sys.__stderr__:
        faults.write_to_standard_error(text)
    else:
        stream.write(text)


def print_profile(profile: Profile, console: Console) -> None:
    build = profile.slowest
    print_plainly(console, _heading(profile), "dim", top=1)
    is_well = not profile.findings and profile.ending.kind == FINISHED
    is_well &= not wording.differing_fixes(profile.comparisons)
    print_plainly(console, wording.verdict(profile), "bold green" if is_well else "bold")
    if build.startup:
        print_plainly(console, wording.startup_heading(build.startup), "bold", indent=2, top=1)
        print_plainly(console, _startup(build.startup, console), indent=2)
        if wording.after_the_start(build):
            print_plainly(console, wording.after_the_start(build), indent=2)
    if any(each.seconds >= LEAST_SPELL_SECONDS for each in build.spells):
        print_plainly(console, _spell_table(build), indent=2, top=1)
    if len(profile.workers) > 1:
        print_plainly(console, _worker_table(profile.workers), indent=2, top=1)
    if build.compile_seconds:
        print_plainly(console, wording.compile_heading(build), "bold", indent=2, top=1)
        print_plainly(console, _phases(build, bars=console.is_terminal), indent=2)
    print_findings(profile.findings[:MAX_FINDINGS], console)
    if len(profile.findings) > MAX_FINDINGS:
        more = wording.counted(len(profile.findings) - MAX_FINDINGS, "smaller finding")
        print_plainly(console, f"The reports have {more}.", top=1)
    predictors = build.process.predictors
    if len(predictors) > 1 or any(each.cache != cache_outcomes.OFF for each in predictors):
        print_plainly(console, _predictor_table(predictors), top=1)
    if build.tracing and build.tracing.breaks:
        print_plainly(console, _break_table(build.tracing), top=1)
        print_plainly(console, wording.coverage(build.tracing))
    is_slow = any(finding.kind != HAZARD and finding.is_compiling for finding in profile.findings)
    if is_slow and costly_passes(build):
        print_plainly(console, _pass_table(build), top=1)
    if is_slow and build.ops:
        print_plainly(console, _type_table(build), top=1)
        print_plainly(console, _series_table(build), top=1)
        print_plainly(console, wording.OP_TIMES, "dim")
    remarks = [f"Note: {note}." for note in profile.notes]
    if build.process.fixes_applied:
        remarks.insert(0, f"Fixes applied: {wording.fixes_applied(build.process)}.")
    if remarks:
        print_plainly(console, "\n".join(remarks), "dim", top=1)


def print_location(directory: Path, console: Console) -> None:
    console.print(as_text(f"\nReports: {directory / 'report.html'}"), soft_wrap=True)


def print_findings(findings: Sequence[Finding], console: Console) -> None:
    for number, finding in enumerate(findings, 1):
        head = Text(f"{number}. ", "bold")
        head += as_text(finding.kind, f"bold {_COLOURS.get(finding.kind, 'blue')}")
        facts = (finding.rule, finding.seconds and wording.duration(finding.seconds), finding.phase)
        head += as_text("".join(f" · {fact}" for fact in facts if fact), "bold")
        print_plainly(console, head, top=1)
        print_plainly(console, finding.title + ".", indent=3)
        if finding.culprit is not None:
            print_plainly(console, str(finding.culprit), "cyan", indent=3, top=1)
        if finding.source:
            print_plainly(console, _source(finding), indent=3)
        print_facts(_facts(finding), console)


def as_text(text: str, style: str = "") -> Text:
    return Text("\n".join(map(one_line, text.split("\n"))), style)


def print_plainly(
    console: Console, thing: RenderableType, style: str = "", indent: int = 0, top: int = 0
) -> None:
    """Prints without the trailing spaces that rich pads with, which would litter a log file."""
    padded = Padding(
        as_text(thing, style) if isinstance(thing, str) else thing, (top, 0, 0, indent)
    )
    encoding = console.encoding
    for segments in console.render_lines(padded, pad=False):
        line = Text()
        for each in segments:
            line.append(each.text.encode(encoding, "replace").decode(encoding), each.style)
        line.rstrip()
        console.print(line, soft_wrap=True)


def _heading(profile: Profile) -> str:
    build = profile.slowest
    facts = ["paddle-compile-prof"]
    if "paddle" in build.process.versions:
        facts.append(f"Paddle {build.process.versions['paddle']}")
    if build.ops:
        facts.append(wording.counted(len(build.ops), "op"))
    if len(profile.builds) > 1:
        facts.append(f"{build.label} is the slowest of {len(profile.builds)}")
    return " · ".join(facts)


def _startup(startup: Startup, console: Console) -> Group:
    """Returns one bar, and its legend. The parts that are too thin to draw stand together."""
    least, colours = MIN_PART_SHARE * startup.seconds, startup_colours(startup.parts)
    parts = {name: seconds for name, seconds in startup.parts.items() if seconds >= least}
    rest = sum(seconds for seconds in startup.parts.values() if seconds < least)
    parts.update({"smaller parts": rest} if rest else {})
    has_colours = console.color_system and console.encoding.startswith("utf")
    marks = itertools.cycle("█" if has_colours else PART_MARKS)
    bar, legend, width = Text(), [], min(STARTUP_BAR_WIDTH, console.width - 4)
    for (name, seconds), until in zip(parts.items(), itertools.accumulate(parts.values())):
        mark, colour = next(marks), colours.get(name, "dim")
        bar.append(mark * (round(width * until / startup.seconds) - len(bar)), colour)
        label = as_text(f" {name} {wording.duration(seconds)}")
        legend.append(Text.assemble((mark, colour), label))
    return Group(bar, Columns(legend, padding=(0, 3)))


def make_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: Container[int] = (0,)
) -> Table:
    """Returns a table. Its columns of text may wrap, and the others are figures."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        if index in text_columns:
            table.add_column(heading, overflow="fold")
        else:
            table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(as_text, row))
    return table


def _spell_table(build: Build) -> Table:
    rows = [
        (each.what, _short_place(each.site), f"{each.count:,}", wording.duration(each.seconds))
        for each in build.spells[:MAX_ROWS]
        if each.seconds >= LEAST_SPELL_SECONDS
    ]
    return make_table(("After the first result", "from", "count", "time"), rows, (0, 1))


def _worker_table(workers: Sequence[tuple[str, Startup]]) -> Table:
    rows = [(name, *map(_time_cell, each.serving_times)) for name, each in workers]
    return make_table(("From the launch", "ready", "idle for", "first result"), rows)


def _predictor_table(predictors: Sequence[Predictor]) -> Table:
    rows = []
    for each in predictors[:MAX_ROWS]:
        times = each.create_seconds, next(iter(each.run_seconds), None)
        name, runs = wording.model_name(each), f"{each.runs:,}"
        rows.append((name, *map(_time_cell, times), runs, each.cache))
    return make_table(("Predictors", "making", "first run", "runs", "cache"), rows, (0, 4))


def _break_table(tracing: Tracing) -> Table:
    rows = []
    for each in tracing.breaks[:MAX_ROWS]:
        why, cost = wording.why_it_broke(each), wording.duration(each.seconds)
        rows.append((_short_place(each.site) or "-", why, f"{each.count:,}", cost))
    return make_table(("Graph breaks", "why", "count", "cost"), rows, (0, 1))


def _time_cell(seconds: float | None) -> str:
    return "-" if seconds is None else wording.duration(seconds)


def _short_place(site: Frame | None) -> str:
    return f"{Path(site.file).name}:{site.line}" if site else ""


def _phases(build: Build, bars: bool) -> Table:
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "right", "right", "left"):
        table.add_column(justify=justify, no_wrap=True)
    total = build.compile_seconds
    for phase, seconds in build.phases.items():
        bar = "━" * round(BAR_WIDTH * seconds / total) if bars else ""
        cells = wording.duration(seconds), wording.share(seconds, total)
        table.add_row(as_text(phase), *cells, Text(bar, "cyan"))
    inferring = build.infer_shape_seconds
    if inferring is not None:
        label = "infer-shape, within these" + (" (estimate)" if build.infer_shape_estimated else "")
        cells = wording.duration(inferring), wording.share(inferring, total)
        table.add_row(label, *cells, style="dim")
    return table


def _source(finding: Finding) -> Table:
    table = Table.grid(padding=(0, 1))
    table.add_column(justify="right", style="yellow", no_wrap=True, min_width=7)
    table.add_column(justify="right", style="dim", no_wrap=True, min_width=6)
    table.add_column(overflow="fold")
    for line in finding.dedented_source:
        blamed = finding.culprit is not None and line.number == finding.culprit.line
        seconds = wording.duration(line.seconds) if line.seconds else ""
        number = f"{'> ' if blamed else ''}{line.number}"
        table.add_row(seconds, number, as_text(line.text, "bold" if blamed else ""))
    return table


def _facts(finding: Finding) -> dict[str, object]:
    return {
        "Your line": finding.user_site != finding.culprit and finding.user_site,
        "Last op": finding.last_op,
        "Seen": not finding.seconds and (finding.count or 0) > 1 and f"{finding.count:,} times",
        "Found in": ", ".join(finding.processes),
        "Evidence": finding.evidence,
        "What to do": finding.advice,
    }


def print_facts(facts: Mapping[str, object], console: Console) -> None:
    """Prints each fact that is known beside its name."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for name in filter(facts.get, facts):
        table.add_row(name, as_text(str(facts[name])))
    if table.rows:
        print_plainly(console, table, indent=3, top=1)


def _pass_table(build: Build) -> Table:
    rows = []
    for each in costly_passes(build):
        share = wording.share(each.seconds, build.compile_seconds)
        rows.append((each.name, f"{each.calls:,}", wording.duration(each.seconds), share))
    return make_table(("Costliest in C++", "calls", "time", "share"), rows)


def _type_table(build: Build) -> Table:
    rows = [(group.type or "", *_op_cells(group)) for group in build.op_types[:MAX_ROWS]]
    return make_table(("Costliest op types", *_OP_HEADINGS), rows)


def _series_table(build: Build) -> Table:
    """Returns the costliest series, and the user's longest loops, which a log puts in doubt."""
    own = [group for group in build.series[MAX_ROWS:] if not group.activity and group.growth]
    rows = []
    for group in build.series[:MAX_ROWS] + sorted(own, key=lambda group: -group.ops)[:OWN_ROWS]:
        names = filter(None, (group.type, group.activity, group.scope, _short_place(group.site)))
        between = wording.duration(group.seconds_between)
        rows.append((", ".join(names), *_op_cells(group), between, group.growth or "-"))
    return make_table(("Costliest series", *_OP_HEADINGS, "between", "each op"), rows)


def _op_cells(group: OpGroup) -> tuple[str, str, str]:
    inferring = group.infer_shape_seconds
    share = "-" if inferring is None else wording.share(inferring, group.build_seconds)
    return f"{group.ops:,}", wording.duration(group.build_seconds), share
