"""Sites and predictions, on made-up runs."""

import json

import pytest

from comparing import made_up_runs
from comparing.made_up_runs import EXECUTOR, clip_seconds, run
from profiler.analysis.scaling import scaling_of, verdict
from profiler.reports import scale
from reports.made_up import CLIP, MODEL, RUN

SIZES = (6, 12, 18, 27)


def summary(runs):
    return json.loads(scale.as_json(scaling_of(runs, 100)))


def test_a_loop_that_one_run_blames_is_one_site_in_all():
    found = summary(made_up_runs.stalling())
    loop, model = found["sites"]
    assert (loop["file"], loop["line"], loop["function"]) == CLIP[:3]
    assert loop["seconds"] == pytest.approx([clip_seconds(n) for n in SIZES])
    assert (loop["superlinear"], model["superlinear"]) == (True, False)
    assert model["line"] == MODEL.line
    assert model["seconds"][-1] > loop["seconds"][-1], "the rank is by the prediction"
    assert found["predicted_seconds"] == pytest.approx(clip_seconds(100) + 10, rel=0.25)
    low, high = found["predicted_range"]
    assert low < clip_seconds(100) + 10 < high


def test_without_a_finding_the_site_is_still_the_loop_and_not_its_callee():
    scaling = scaling_of({n: run(n, stall=clip_seconds(n)) for n in SIZES}, 100)
    loop = scaling.curves[0]
    assert loop.name == CLIP.function
    assert loop.seconds == pytest.approx([clip_seconds(n) for n in SIZES])
    assert "For each parameter" in loop.advice


def test_the_executor_is_a_site():
    scaling = scaling_of({n: run(n, executor=0.004 * n**2) for n in SIZES}, 100)
    assert scaling.curves[0].site.frame == EXECUTOR
    assert "in Executor.run (paddle/fluid/executor.py:770), which grows as n^2.0" in verdict(
        scaling
    )


def test_without_samples_the_hooks_still_give_the_executor_and_the_total():
    runs = {n: run(n, executor=0.004 * n**2) for n in SIZES}
    for profile in runs.values():
        profile.slowest.samples = []
    found = summary(runs)
    assert [site["line"] for site in found["sites"]] == [RUN.line]
    assert found["rest"]["predicted_seconds"] == pytest.approx(10, rel=0.15)
    assert any("no stack samples" in note for note in found["notes"])


def test_a_linear_build_is_not_accused():
    scaling = scaling_of({n: run(n) for n in SIZES}, 100)
    assert "an estimated 10." in verdict(scaling)
    assert verdict(scaling).endswith("nothing to be superlinear.")
    assert scaling.notes == []


@pytest.mark.parametrize(
    ("built", "doubt"),
    [({2: 9, 4: 9, 8: 9}, "same number of ops"), ({10: 10, 11: 11, 12: 12}, "close together")],
)
def test_says_what_makes_a_fit_doubtful(built, doubt):
    notes = scaling_of({size: run(n) for size, n in built.items()}, 100).notes
    assert any(doubt in note for note in notes)
