import pytest

from captures import Script
from profiler.analysis import analyse
from profiler.analysis.stacks.call_tree import call_tree, label, stacks_of, without_decorators
from profiler.capture.model import Frame
from reports import made_up


def root_of(build):
    return call_tree(build, build.wait).root


def outline(call):
    return {label(child.frame): outline(child) for child in call.children.values()}


def seconds_of(root, name):
    return sum(call.seconds for call in root.walk() if label(call.frame) == name)


def test_phases_are_at_the_root_and_add_up_to_the_compile_time():
    build = made_up.stalled().slowest
    root = root_of(build)
    phases = {call.frame.function: call.seconds for call in root.children.values()}
    assert phases == pytest.approx(build.phases)
    assert root.seconds == pytest.approx(16)


def test_decorators_are_folded_and_paddles_lines_are_merged():
    root = root_of(made_up.training(stall=12).done())
    assert outline(root)["optimizer"]["<module> (train.py:90)"]["main (train.py:15)"] == {
        "minimize (paddle/fluid/optimizer.py)": {
            "append_gradient_clip_ops (paddle/fluid/clip.py)": {
                "append_op (paddle/fluid/framework.py)": {},
                "all_attrs (paddle/fluid/framework.py)": {},
            }
        }
    }


def test_what_is_only_named_like_a_decorator_stays():
    stack = (
        Frame("decorator.py", 3, "wrapper"),
        made_up.paddle("layers/math_op_patch.py", 200, "__impl__"),
    )
    assert without_decorators(stack) == stack


def test_a_findings_loop_is_set_apart_from_the_rest_of_its_function():
    profile = made_up.stalled()
    root = root_of(profile.slowest)
    function = "append_gradient_clip_ops (paddle/fluid/clip.py"
    assert seconds_of(root, function + ":535)") == pytest.approx(12)
    assert seconds_of(root, function + ")") == pytest.approx(0.5)


def marked(build):
    return [(label(c.frame), c.finding, c.seconds) for c in root_of(build).walk() if c.finding]


def test_a_finding_is_not_held_against_another_rank():
    assert [len(marked(build)) for build in made_up.two_ranks().builds] == [0, 1]


def test_two_findings_at_one_line_each_mark_only_their_own_time():
    script, line = Script(), Frame("train.py", 7, "prepare")
    script.process.sources = {line.file: {line.line: "gc.collect(); work()"}}
    script.ops(10)
    script.work(5, line)
    script.collect(3, line)

    assert marked(analyse([script.ended()]).slowest) == [
        ("prepare (train.py:7)", 1, pytest.approx(5, abs=0.05)),
        ("prepare (train.py:7)", 2, pytest.approx(3)),
    ]


def test_unsampled_time_stays_in_its_phase():
    job = made_up.Job()
    for seconds, phase in (1, "construct"), (2, "construct"), (3, "executor"):
        job.spend(seconds, phase, made_up.MODEL)
    del job.process.samples[1:]
    build = job.done()

    functions = [[frame.function for frame in stack] for stack in stacks_of(build, build.wait)]
    assert list(zip([each.seconds for each in build.ledger.compiling], functions)) == [
        (1, ["construct", "<module>", "main"]),
        (2, ["construct"]),
        (3, ["executor"]),
    ]
