"""What can be told of the page without a browser."""

import json
import re

import pytest

from captures import Script, paddle_frame
from profiler.analysis import analyse
from profiler.analysis.model import GraphBreak, Tracing
from profiler.analysis.time.intervals import Stopwatch
from profiler.analysis.time.slices import Slice
from profiler.analysis.wording import verdict
from profiler.capture.model import Rescan
from profiler.reports import html
from profiler.reports.html import data as page_data
from profiler.reports.html.markdown import summary
from reports import made_up


def data_of(page):
    return json.loads(re.search('id="data">(.*?)</script>', page).group(1))


def test_the_clock_stands_still_between_stretches():
    clock = Stopwatch([(2, 5), (100, 101)])
    assert [clock.reading(wall) for wall in (0, 3, 50, 100.5, 200)] == [0, 1, 3, 3.5, 4]
    assert [clock.instant(at) for at in (1, 4)] == [(3, 0), (101, 1)]


def test_a_stall_is_a_flat_stretch_of_the_timeline():
    timeline = data_of(html.render(made_up.stalled()))["builds"][0]["views"][0]["timeline"]
    slots = len(timeline["phases"])
    assert timeline["seconds"] == pytest.approx(16)
    assert timeline["ops"][slots // 16] == pytest.approx(100, abs=1)
    assert set(timeline["ops"][slots // 8 :]) == {200}


@pytest.mark.parametrize("make", [made_up.stalled, made_up.killed, made_up.two_ranks])
def test_no_tag_of_the_pages_own_is_shown_as_text(make):
    page = html.render(make())
    assert 'clip<span class="whole">.py:535</span>' in page
    assert re.findall(r"&lt;/\w+&gt;", page) == []


def test_a_small_run_leaves_nothing_out():
    assert page_data.choose_views(made_up.two_ranks())[1] == []


@pytest.mark.parametrize(
    ("limit", "value", "sentence"),
    [
        ("MOST_PROCESSES", 1, "Only the 1 slowest"),
        ("MOST_OPS", 150, "rank 1: The op graph holds the first 150 of 200 ops"),
        ("MOST_OPS", 300, "rank 0: The op graph holds none of its 200 ops"),
        ("MOST_OPERAND_CHARACTERS", 1000, "show their operands"),
        ("MOST_CALLS", 20, "shortest calls in their callers"),
        ("MOST_TABLE_ROWS", 4, "its 2 costliest rows, of up to 5"),
    ],
)
def test_the_page_says_what_it_left_out(monkeypatch, limit, value, sentence):
    monkeypatch.setattr(page_data, limit, value)
    assert sentence in html.render(made_up.two_ranks())


def test_too_many_samples_coarsen_the_timeline(monkeypatch):
    monkeypatch.setattr(page_data, "MOST_SAMPLES", 100)
    build = data_of(html.render(made_up.stalled()))["builds"][0]["views"][0]
    assert 1 < build["stacks"]["slots"] == len(build["timeline"]["phases"]) < 100


def test_the_summary_has_what_a_bug_report_needs():
    text = summary(made_up.killed())
    assert text.startswith("**12.0 s of 16.0 s of compile time went to superlinear work in ")
    for expected in (
        "optimizer 12.5 s",
        "paddle/fluid/clip.py:535 in append_gradient_clip_ops",
        "What to do  Run with `--fix`",
        "python 3.7.17, paddle 1.7.1, paddle-compile-prof 0.1.0",
        "incomplete",
    ):
        assert expected in text
    assert "node-1" not in text


def test_names_stay_text_in_the_summary():
    from markdown_it import MarkdownIt  # rich's Markdown parser

    rendered = MarkdownIt().enable("table").render(summary(made_up.hostile()))
    tags = "code li p pre strong ul"
    assert set(re.findall(r"<(\w+)", rendered)) == set(tags.split())
    assert "&lt;/script&gt;&lt;img src=x" in rendered


def test_the_summary_gives_each_graph_breaks_cost():
    profile = made_up.healthy()
    broken = GraphBreak(made_up.MODEL, "why", "", 3, [], [], [Slice(0, 1.5)])
    profile.slowest.tracing = Tracing(2, 10, None, [broken], [])
    assert "train.py:12 why 3 1.5 s" in " ".join(summary(profile).split())


def test_the_verdict_says_that_the_run_had_fixes():
    endings = {made_up.stalled: "That is what remains with --fix.", made_up.healthy: "had --fix."}
    for make, ending in endings.items():
        profile = make()
        assert "--fix" not in verdict(profile)
        profile.slowest.process.fixes_applied = ["init-rescan"]
        assert verdict(profile).endswith(ending)


def test_the_source_has_each_line_that_the_evidence_cites():
    script = Script()
    script.ops(1000)
    for line, seconds in ((16, 1), (28, 3), (70, 1)):
        start, caller = script.now, paddle_frame("scan", line)
        script.work(seconds, caller)
        scans = Rescan(0, "Block.ops", caller, start, script.now, 500, 500, seconds, 64, 1000)
        script.process.rescans.append(scans)
    script.process.sources = {caller.file: {n: f"line_{n}()" for n in range(1, 99)}}
    profile = analyse([script.ended()])
    assert "lines 16, 28, 70" in profile.findings[0].evidence
    assert [line.number for line in profile.findings[0].source] == [16, 26, 27, 28, 29, 30, 70]
    assert html.render(profile).count('after-gap">') == 2
