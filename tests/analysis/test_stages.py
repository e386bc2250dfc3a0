"""Passes and stages in C++, on a fake clock."""

import pytest

from captures import Script, paddle_frame
from paddle_compile_hooks.shared import records

RUN = paddle_frame("run", 7, "paddle/base/executor.py")


def first_run(executing=5.0):
    script = Script(release=(3, 3), cpp_is_timed=True, fixes_available=["instruction-ids"])
    script.ops(50)
    with script.span("executor", "Executor.run", records.RUN, step=True, program=1):
        with script.span("executor", "PreAnalysis", records.STAGE):
            script.work(0.2, RUN)
            with script.span("executor", "BuildInstruction", records.STAGE):
                script.work(3, RUN)
        script.work(executing, RUN)
    return script.analysed()


def test_a_stage_has_its_own_time_without_that_of_those_inside():
    passes = {each.name: each.seconds for each in first_run().passes}

    assert passes == pytest.approx({"BuildInstruction": 3, "PreAnalysis": 0.2})
    assert list(passes) == ["BuildInstruction", "PreAnalysis"]


def test_executing_is_no_compile_time():
    assert first_run(executing=50).phases["executor"] == pytest.approx(3.2)


def test_a_stage_that_is_known_to_be_quadratic_is_slow_with_its_cause_and_fix():
    (finding,) = first_run().findings

    assert (finding.kind, finding.culprit.function) == ("slow", "BuildInstruction")
    assert (finding.seconds, finding.fix) == (pytest.approx(3), "instruction-ids")
    assert [frame.function for frame in finding.path[-3:]] == [
        "run",
        "PreAnalysis",
        "BuildInstruction",
    ]


@pytest.mark.parametrize(
    ("release", "stage", "advice"),
    [
        ((3, 3), "SaveOrLoadPirParameters", "reads the model's files"),
        ((2, 6), "LoadModel", "reads the model's files"),
        ((3, 3), "conv2d_bn_fuse_pass", 'delete_pass("conv2d_bn_fuse_pass")'),
        ((3, 3), "transfer_layout_pass", "keep its process running"),
    ],
)
def test_a_predictors_advice_fits_the_stage(release, stage, advice):
    script = Script(release=release, cpp_is_timed=True)
    making = script.span("predictor", "create_predictor", records.PREDICTOR)
    with making, script.span("predictor", stage, records.STAGE):
        script.work(3, RUN)

    (finding,) = script.analysed().findings
    assert advice in finding.advice
