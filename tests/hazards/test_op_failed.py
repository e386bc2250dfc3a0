import numpy as np
import pytest

pytestmark = pytest.mark.paddle

FEED = {"x": np.ones((3, 8), "float32"), "y": np.ones((2, 8), "float32")}


@pytest.fixture
def inputs(job):
    return [job.data("x", [-1, 8]), job.data("y", [-1, 8])]


def test_the_op_its_operands_and_its_line_are_named(job, inputs, source_at):
    x, y = inputs
    healthy = job.ops.concat([x, y], 0)
    out = job.ops.concat([x, y], 1)
    job.ops.mean(healthy)
    for _ in range(2):
        assert job.step(dict(FEED), out) is not None
    hazard = job.only("op-failed")
    assert hazard["title"].endswith("concat failed at run time")
    assert source_at(hazard["culprit"]) == "out = job.ops.concat([x, y], 1)"
    assert "=y float32[-1, 8]" in hazard["evidence"]
    assert "Fed: x [3, 8], y [2, 8]" in hazard["evidence"]
    assert "Paddle says: " in hazard["evidence"]
    assert hazard["count"] == 2


def test_a_failure_after_routine_steps_is_named(job, inputs):
    out = job.ops.concat(inputs, 1)
    for _ in range(3):
        assert job.step({"x": FEED["x"], "y": FEED["x"]}, out) is None
    job.step(dict(FEED), out)
    assert "Fed: x [3, 8], y [2, 8]" in job.only("op-failed")["evidence"]


def test_a_line_that_built_several_ops_says_so(job, inputs):
    outs = [job.ops.concat([inputs[0], other], 1) for other in inputs]
    job.step(dict(FEED), outs[1])
    hazard = job.only("op-failed")
    assert "2 ops fit" in hazard["evidence"]
    assert hazard["culprit"][2] == "test_a_line_that_built_several_ops_says_so"


def test_an_error_that_no_op_raised_is_left_to_paddle(job, inputs):
    assert job.step(dict(FEED), fetch=object()) is not None
    assert job.hazards == []


def test_a_bad_id_does_not_explain_another_ops_failure(job, inputs):
    job.embedding(job.data("ids", [-1, 1], "int64"))
    out = job.ops.concat(inputs, 1)
    job.start()
    job.step({"x": FEED["x"], "y": FEED["x"], "ids": np.array([[10]])}, out)
    job.step({**FEED, "ids": np.array([[1]])}, out)
    assert [hazard["rule"] for hazard in job.hazards] == ["id-range", "op-failed"]


def test_an_empty_input_is_pointed_out(job, inputs):
    job.step({**FEED, "y": np.ones((0, 8), "float32")}, job.ops.concat(inputs, 1))
    assert "'y' was fed no rows" in job.only("op-failed")["advice"]
