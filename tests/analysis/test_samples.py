import pytest

from captures import MAIN, Script, paddle_frame
from profiler.analysis.stacks.samples import dominant_frame


def test_a_loop_is_blamed_rather_than_the_getter_that_holds_its_time():
    script, scan = Script(), paddle_frame("relabel", 12)
    script.work(1, paddle_frame("relabel", 10))
    for line in (1289, 1307, 1310):
        script.work(1, scan, paddle_frame("name", line))
    script.work(
        6, scan, paddle_frame("name", 1310), paddle_frame("to_text", 88, "paddle/compat.py")
    )

    assert dominant_frame(script.process.samples) == scan


@pytest.mark.parametrize(("turns", "blamed"), [(1, "second"), (50, MAIN.function)])
def test_of_steps_in_a_row_the_longest_is_blamed_and_of_calls_in_turn_the_caller(turns, blamed):
    script = Script()
    for _ in range(turns):
        for function, seconds in (("first", 4.5), ("second", 5.5)):
            for line in (1, 2, 3):
                script.work(seconds / turns / 3, paddle_frame(function, line))

    assert dominant_frame(script.process.samples).function == blamed
