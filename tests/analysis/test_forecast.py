import pytest

from captures import loop
from profiler.capture.model import Frame
from profiler.sidecar.forecast import Forecaster

EPOCHS, OUTER, INNER = (Frame("train.py", line, "main") for line in (1, 2, 3))


def watched(seconds):
    forecaster = Forecaster()
    for tick in range(int(seconds * 50)):
        outer = loop(OUTER, 200, tick // 25 + 1, "Parameter")
        inner = loop(INNER, 1000, tick % 25 * 40, "Operator")
        torn = tick % 17 == 0
        forecaster.observe(tick / 50, [] if torn else [loop(EPOCHS, 3, 1, "int"), outer, inner])
    return forecaster


def test_the_time_left_is_that_of_the_outermost_loop_that_moves():
    forecast = watched(10).forecast(since=0)

    assert forecast.loop.frame == OUTER
    assert forecast.seconds_left == pytest.approx(90, rel=0.02)


def test_there_is_no_guess_before_a_few_iterations_have_passed():
    assert watched(1).forecast(since=0) is None


def test_one_slow_iteration_of_the_outer_loop_does_not_pass_for_the_whole_stall():
    forecaster = Forecaster()
    for tick in range(150):
        outer, inner = loop(OUTER, 400, 1, "Parameter"), loop(INNER, 2000, tick * 10, "Operator")
        forecaster.observe(tick / 50, [outer, inner])

    assert forecaster.forecast(since=0) is None
