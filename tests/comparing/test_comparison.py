"""Two made-up runs side by side."""

import dataclasses
import json

import pytest

from captures import MAIN, Script
from comparing.made_up_runs import EXECUTOR, analysed, failed, first_run, run
from paddle_compile_hooks.shared import records
from profiler.capture.model import Frame, Import, Predictor, Span
from profiler.compare.comparison import Comparison, verdict
from profiler.compare.programs import sameness
from profiler.reports import diff
from profiler.reports.html import differential
from reports import made_up


def summary(before, after):
    return json.loads(diff.as_json(Comparison(before, after)))


def edited(index=3, **changes):
    profile = run(1)
    ops = profile.slowest.ops
    ops[index] = ops[index]._replace(**changes)
    return profile


def test_a_stall_that_has_gone():
    found = summary(run(10, stall=9, found=True), run(10))
    assert found["compile_seconds"] == pytest.approx(
        {"before": 10, "after": 1, "change": -9, "percent": -90}
    )
    assert found["phases"]["optimizer"]["after"] == 0
    site = found["sites"][0]
    assert (site["function"], site["change"]) == (made_up.CLIP.function, pytest.approx(-9))
    assert [finding["status"] for finding in found["findings"]] == ["gone"]
    assert found["program"]["same"] is True
    assert "and attributes" in found["program"]["compared"]


def test_a_site_keeps_its_time_where_it_is_no_longer_a_finding():
    site = summary(run(10, stall=0.4, found=True), run(10, stall=0.2))["sites"][0]
    assert (site["before"], site["after"]) == pytest.approx((0.4, 0.2))


def test_a_finding_remains_when_its_line_has_moved():
    before, after = run(10, stall=9, found=True), run(10, stall=3, found=True)
    moved = made_up.CLIP._replace(line=600)
    after.findings[0] = dataclasses.replace(after.findings[0], culprit=moved)
    [change] = Comparison(before, after).findings
    assert (change.status, change.seconds) == ("remains", pytest.approx((9, 3)))
    assert [change.status for change in Comparison(run(10), after).findings] == ["new"]


def test_a_small_change_is_called_noise():
    assert "within the noise" in verdict(Comparison(run(10, stall=1), run(10, stall=1.1)))
    assert "2.0× slower" in verdict(Comparison(run(10), run(10, stall=1)))


def test_op_counts():
    found = summary(run(1), edited(type="relu"))
    assert {type: row["change"] for type, row in found["op_types"].items()} == {
        "mul": -1,
        "relu": 1,
    }
    assert found["op_types"]["relu"]["percent"] is None


def test_what_was_not_measured_is_null():
    assert summary(made_up.attached(), made_up.healthy())["ops"]["before"] is None
    sites = summary(made_up.healthy(), made_up.unsampled())["sites"]
    assert {site["after"] for site in sites} == {None}


def test_ids_and_numbers_in_names_do_not_matter():
    def numbered(first):
        profile = run(1)
        profile.slowest.ops[:] = [
            op._replace(
                id=op.id + first,
                program=-first,
                block=-first,
                inputs=(f"%{op.id + first - 1}.0", f"%{first * 0xABC:x}", f"fc_{first}.w_0"),
                outputs=(f"%{op.id + first}.0",),
            )
            for op in profile.slowest.ops
        ]
        return profile

    assert sameness(numbered(5), numbered(98)).same is True


def test_the_order_of_a_legacy_loops_operands_does_not_matter():
    def with_inputs(type, *names):
        return edited(type=type, inputs=names)

    assert sameness(with_inputs("while", "a", "b"), with_inputs("while", "b", "a")).same is True
    assert sameness(with_inputs("sub", "a", "b"), with_inputs("sub", "b", "a")).same is False


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"type": "relu"}, "op 4 of program 1 (train.py:12 in main) was mul and is relu"),
        ({"inputs": ("mul_0.tmp_0",)}, "inputs were mul_2.tmp_0 and are mul_0.tmp_0"),
        ({"shapes": ((-1, 9),)}, "shapes were [-1, 8] and are [-1, 9]"),
        ({"dtypes": ("float16",)}, "dtypes were float32 and are float16"),
        ({"block": 1}, "in another block"),
        (
            {"index": -1, "span": Span(0, None, 1, "executor", "run", 0, 0, None)},
            "program 1 had 10 ops and has 9",
        ),
    ],
)
def test_names_the_first_difference(change, reason):
    same, found = sameness(run(1), edited(**change))
    assert same is False
    assert reason in found


def test_ranks_are_compared_each_with_its_own():
    changed = made_up.two_ranks()
    changed.builds[0].ops.pop()
    assert sameness(made_up.two_ranks(), made_up.two_ranks()).same is True
    assert sameness(made_up.two_ranks(), changed).reason.startswith("in rank 0")
    assert sameness(made_up.two_ranks(), made_up.healthy()).same is False


def test_captures_that_hold_too_little_are_not_called_the_same():
    killed = run(1)
    killed.slowest.process.complete = False
    for profile in (killed, made_up.empty(), made_up.attached()):
        assert sameness(profile, profile).same is None


def test_the_flame_graph_keeps_the_longest_calls_of_either_run(monkeypatch):
    monkeypatch.setattr(differential, "MOST_CALLS", 7)
    rows = differential.differential_calls(run(1).slowest, run(1, stall=5).slowest)
    assert [caller for caller, _, _ in rows] == [0, 0, 1, 2, 3, 4, 5]
    assert rows[-1][1:] == ("all_attrs (paddle/fluid/framework.py)", [0, 4.5])


def test_a_run_that_failed_is_no_gain():
    whole, half = run(10, stall=9, found=True), failed(run(5))
    for pair, name in (((whole, half), "after"), ((half, whole), "before")):
        comparison = Comparison(*pair)
        said = f"The run {name} failed (KeyError). So the times cannot be compared."
        assert verdict(comparison) == said
        assert [change.status for change in comparison.findings] == ["unknown"]


def test_a_stage_that_got_faster_is_not_new_and_one_that_has_gone_has_its_figure():
    before = analysed(first_run({"BuildInstruction": 60, "inplace_pass": 1.5}))
    after = analysed(first_run({"BuildInstruction": 0.05, "inplace_pass": 1}))
    changes = {c.latest.culprit.function: c for c in Comparison(before, after).findings}
    gone, faster = changes["BuildInstruction"], changes["inplace_pass"]
    assert (faster.before, faster.status) == (None, "remains")
    assert faster.seconds == pytest.approx((1.5, 1))
    assert (gone.status, gone.seconds) == ("gone", pytest.approx((60, 0.05)))
    assert summary(before, after)["passes"]["BuildInstruction"]["after"] == pytest.approx(0.05)


def test_a_cold_and_a_warm_launch_are_compared_part_by_part():
    cold = analysed(first_run({"BuildScope": 1}, imports={"paddle": 20, "yaml": 0.2}))
    warm = analysed(first_run({"BuildScope": 1}, imports={"paddle": 2, "yaml": 0.2}))
    assert verdict(Comparison(cold, warm)).endswith("first result went from 21.2 s to 3.2 s.")
    parts = summary(cold, warm)["startup_parts"]
    assert parts["import paddle"]["change"] == pytest.approx(-18)
    assert parts["import yaml"]["change"] == pytest.approx(0), "it is large in only one run"


def working(seconds_by_frame):
    script = Script()
    script.ops(10)
    for frame, seconds in seconds_by_frame.items():
        script.work(seconds, frame)
    script.op()
    return analysed(script)


def test_sites_that_changed_within_sampling_noise_are_left_out():
    small, large = Frame("train.py", 3, "small"), Frame("train.py", 9, "large")
    comparison = Comparison(working({small: 0.3, large: 1}), working({small: 0.45, large: 4}))
    listings = diff.digest(comparison, ("a", "b")).listings
    (sites,) = (rows for headings, rows in listings if headings[0].startswith("Sites"))
    assert [row[0].split()[0] for row in sites] == ["large"]


@pytest.mark.parametrize(
    ("files", "origin"),
    [
        (("Cell In[3]", "Cell In[4]"), "user"),
        (("to_static/Net_forwardb5x5wpyq.py", "to_static/Net_forward0_k2hh1z.py"), "library"),
    ],
)
def test_the_same_code_in_two_cells_or_two_conversions_is_the_same(files, origin):
    before, after = (working({Frame(file, 2, "build", origin): 5}) for file in files)
    comparison = Comparison(before, after)
    assert [change.status for change in comparison.findings] == ["remains"]
    assert not any(change.exceeds_noise for change in comparison.sites.values())
    rows = differential.differential_calls(before.slowest, after.slowest)
    assert [seconds for _, name, seconds in rows if name.startswith("build")] == [
        pytest.approx([5, 5], abs=0.1)
    ]


def test_a_first_run_is_one_finding_whichever_of_its_lines_was_busiest():
    def first_run_of(**seconds):
        script = Script()
        script.ops(10)
        script.run(**seconds)
        script.run()
        return analysed(script)

    before, after = first_run_of(compiling=9), first_run_of(compiling=0.1, first_run=3)
    after.findings[0] = dataclasses.replace(after.findings[0], culprit=EXECUTOR)
    [change] = Comparison(before, after).findings
    assert (change.status, change.seconds) == ("remains", pytest.approx((9, 3.1), abs=0.05))


def launch(*steps):
    """A really analysed launch. A step is a package and seconds, or seconds of own work."""
    script = Script()
    script.process.launch = script.now
    for *package, seconds in steps:
        start = script.now
        script.work(seconds, *([] if package else [MAIN._replace(line=30)]))
        script.process.imports += [Import(name, start, script.now, MAIN) for name in package]
    script.ops(10)
    return script


def with_a_step(script):
    script.run()
    script.process.results[records.STEP] = script.now - 0.001, script.now
    return analysed(script)


def test_a_finding_has_the_times_of_the_two_reports_whatever_its_rank():
    before = with_a_step(launch(("paddle", 2), ("paddleocr", 4), [11]))
    after = with_a_step(launch(("paddle", 2), ("paddleocr", 3.6), [2]))

    changes = Comparison(before, after).findings

    assert all(c.before.rule == c.after.rule for c in changes if c.before and c.after)
    (importing,) = (change for change in changes if change.latest.rule == "import")
    assert importing.seconds == pytest.approx((4, 3.6), abs=0.02)


def test_an_import_that_is_no_finding_any_more_has_only_its_own_time():
    before, after = (with_a_step(launch(("paddle", 2), ("yaml", each))) for each in (4, 0.1))
    (change,) = (c for c in Comparison(before, after).findings if c.latest.rule == "import")
    assert (change.status, change.seconds) == ("gone", pytest.approx((4, 0.1), abs=0.02))


def test_each_model_has_a_row_with_what_the_cache_did():
    cold, warm = run(1), run(1)
    cold.slowest.process.predictors = [
        Predictor(0, "/a/det/m.json", making=(0, 2), cache="miss: <no> entry"),
        Predictor(1, "/a/rec/m.json", making=(2, 5), cache="miss: no entry"),
    ]
    warm.slowest.process.predictors = [
        Predictor(0, "/b/rec/m.json", making=(0, 0.5), cache="hit"),
        Predictor(1, "/b/cls/m.json", making=(1, 2), cache="hit"),
    ]

    rows = summary(cold, warm)["predictors"]

    assert [(*row["cache"].values(), row["create_seconds"]["change"]) for row in rows] == [
        ("miss: <no> entry", None, None),
        ("miss: no entry", "hit", -2.5),
        (None, "hit", None),
    ]
    comparison, names = Comparison(cold, warm), ("a", "b")
    assert "rec/m.json (cache: miss: no entry → hit)" in str(diff.digest(comparison, names))
    assert "miss: &lt;no&gt; entry" in diff.as_html(comparison, names)


@pytest.mark.parametrize(
    ("stops", "said"),
    [
        ((None, "build"), "The run after was ended by --stop-after build. So the times cannot"),
        (("build", "first-step"), "The run before was ended by --stop-after build. So the"),
        (("build", "build"), "Compile time fell"),
    ],
)
def test_a_run_that_was_stopped_earlier_is_no_gain(stops, said):
    runs = run(10, stall=9), run(5)
    for each, stop in zip(runs, stops):
        each.slowest.process.stopped_after = stop
    assert verdict(Comparison(*runs)).startswith(said)


def test_a_run_with_no_result_is_no_gain_on_one_that_had_one():
    whole, part = analysed(first_run({"BuildScope": 4})), analysed(launch())
    comparison = Comparison(whole, part)
    assert verdict(comparison).startswith("The run after ended before any result.")
    assert [change.status for change in comparison.findings] == ["unknown"]
