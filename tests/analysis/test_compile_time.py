import pytest

from captures import MAIN, Script, paddle_frame
from paddle_compile_hooks.shared.records import OWN_PHASE, PROFILER
from profiler.capture.model import Frame, Sample

IMPORTLIB = Frame("<frozen importlib._bootstrap>", 1, "_find_and_load", "library")
LOADING = Frame("train.py", 7, "load")


def test_phases_are_the_innermost_spans():
    script = Script()
    script.op(seconds=1)
    with script.span("optimizer", "minimize"):
        with script.span("backward", "append_backward"):
            script.work(2)
        script.work(3)

    assert script.analysed().phases == pytest.approx(
        {"construct": 1, "backward": 2, "optimizer": 3}
    )


def test_time_before_the_first_op_and_in_training_is_not_compile_time():
    script = Script()
    script.work(30, LOADING)
    script.ops(5000)
    script.run(compiling=0.2, first_run=0.1)
    script.work(500, LOADING)

    build = script.analysed()
    assert build.compile_seconds == pytest.approx(1.3)
    assert build.findings == []


def test_a_library_imported_during_the_build_is_not_compile_time():
    script = Script()
    script.op(seconds=1)
    script.work(20, IMPORTLIB, Frame("scipy/__init__.py", 3, "<module>", "library"))
    script.work(2, IMPORTLIB, Frame("model.py", 3, "<module>"))

    assert script.analysed().compile_seconds == pytest.approx(3, abs=0.1)


def test_a_late_sample_does_not_turn_a_short_build_into_import_time():
    script = Script()
    script.ops(30)
    script.process.samples = [Sample(0.5, script.now + 0.1, (MAIN, IMPORTLIB))]

    assert script.analysed().compile_seconds == pytest.approx(30 * 2e-4)


def test_the_next_run_tells_how_much_of_the_first_was_executing():
    script = Script()
    script.op(seconds=0.01)
    script.run(compiling=1, first_run=9, warm_seconds=4)

    build = script.analysed()
    assert build.phases["executor"] == pytest.approx(6)
    assert [seconds for _, seconds in build.first_runs[0].parts] == pytest.approx([1, 5, 4])
    assert [(f.kind, f.phase, round(f.seconds)) for f in build.findings] == [
        ("slow", "executor", 6)
    ]


def test_our_own_work_in_a_first_run_is_not_called_executing():
    script = Script(preludes=[(1.2, 1.7, PROFILER)])
    script.op(seconds=0.01)
    script.run(compiling=1, first_run=9, warm_seconds=4)

    parts = dict(script.analysed().first_runs[0].parts)
    assert (parts[PROFILER], parts["execute"]) == pytest.approx((0.5, 4))


def test_filling_the_weights_is_not_compile_time():
    script = Script()
    script.op(seconds=0.1)
    script.run(compiling=0.1, first_run=60, step=False)

    assert script.analysed().compile_seconds == pytest.approx(0.2)


def test_in_dynamic_mode_only_the_spans_count():
    script = Script()
    for _ in range(2):
        with script.span("to_static", "trace", final=True):
            script.op(seconds=1)
        script.work(100, paddle_frame("backward", 3))

    assert script.analysed().phases == pytest.approx({"to_static": 2})


def test_training_inside_a_phase_of_ones_own_is_not_compile_time():
    script = Script()
    with script.span("all of it", "all of it", OWN_PHASE):
        script.op(seconds=1)
        script.run(compiling=0.5, first_run=0)
        script.work(500, LOADING)

    assert script.analysed().phases == pytest.approx({"all of it": 1, "executor": 0.5})


def test_one_slow_op_is_not_called_a_gap():
    script = Script()
    script.op("assign_value", seconds=3)

    assert script.analysed().findings[0].evidence == "One assign_value op took 3.0 s to build."
