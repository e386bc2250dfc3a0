from captures import Script, paddle_frame
from profiler.analysis.samples import dominant_frame


def test_a_loop_is_blamed_rather_than_the_getter_that_holds_its_time():
    script, scan = Script(), paddle_frame("relabel", 12)
    script.work(1, paddle_frame("relabel", 10))
    for line in (1289, 1307, 1310):
        script.work(1, scan, paddle_frame("name", line))
    script.work(
        6, scan, paddle_frame("name", 1310), paddle_frame("to_text", 88, "paddle/compat.py")
    )

    assert dominant_frame(script.process.samples) == scan
