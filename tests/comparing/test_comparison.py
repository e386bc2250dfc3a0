"""Two made-up runs side by side."""

import dataclasses
import json

import pytest

from comparing.made_up_runs import run
from profiler.capture.model import Span
from profiler.compare.comparison import compare, verdict
from profiler.compare.programs import sameness
from profiler.reports import diff
from profiler.reports.html import differential
from reports import made_up


def summary(before, after):
    return json.loads(diff.as_json(compare(before, after)))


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
    [change] = compare(before, after).findings
    assert (change.status, change.seconds) == ("remains", pytest.approx((9, 3)))
    assert [change.status for change in compare(run(10), after).findings] == ["new"]


def test_a_small_change_is_called_noise():
    assert "within the noise" in verdict(compare(run(10, stall=1), run(10, stall=1.1)))
    assert "2.0× slower" in verdict(compare(run(10), run(10, stall=1)))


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
