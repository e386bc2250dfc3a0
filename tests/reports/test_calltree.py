from dataclasses import replace

import pytest

from profiler.analysis.calltree import (
    call_tree,
    history,
    label,
    stacks_of,
    timed_findings,
    without_decorators,
)
from profiler.analysis.model import Build, Stretch
from profiler.analysis.pipeline import build_of
from profiler.capture.model import Frame, Process, Sample
from reports import made_up


def outline(call):
    return {label(frame): outline(child) for frame, child in call.children.items()}


def seconds_of(root, name):
    return sum(call.seconds for call in root.walk() if label(call.frame) == name)


def test_phases_are_at_the_root_and_add_up_to_the_compile_time():
    build = made_up.stalled().slowest
    root = call_tree(history(build)).root
    phases = {frame.function: call.seconds for frame, call in root.children.items()}
    assert phases == pytest.approx(build.phases)
    assert root.seconds == pytest.approx(16)


def test_decorators_are_folded_and_paddles_lines_are_merged():
    root = call_tree(history(made_up.stalled().slowest)).root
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
    root = call_tree(history(profile.slowest), profile.findings).root
    function = "append_gradient_clip_ops (paddle/fluid/clip.py"
    assert seconds_of(root, function + ":535)") == pytest.approx(12)
    assert seconds_of(root, function + ")") == pytest.approx(0.5)


def test_a_findings_samples_are_blamed_outside_its_source_lines_too():
    build = made_up.stalled().slowest
    starts = frozenset(s.start for s in build.samples if made_up.CLIP._replace(line=537) in s.stack)
    finding = made_up.clip_finding(9, source=(), sample_starts=starts)
    root = call_tree(history(build), [finding]).root
    assert seconds_of(root, label(made_up.CLIP)) == pytest.approx(9)


def test_a_finding_is_not_held_against_another_rank():
    profile = made_up.two_ranks()
    assert [list(timed_findings(profile, build)) for build in profile.builds] == [[], [1]]


def test_the_stacks_of_a_detected_finding_add_up_to_its_seconds():
    job = made_up.training(stall=12)
    process = replace(job.done().process, samples=job.build.samples, release=(1, 7))
    build = build_of(process)
    past = history(build)
    assert build.findings
    for finding in build.findings:
        assert sum(stacks_of(finding, build, past).values()) == pytest.approx(finding.seconds)


def test_unsampled_time_stays_in_its_phase():
    build = Build(
        Process("main"),
        stretches=[Stretch(0, 4, "construct"), Stretch(10, 11, "executor")],
        samples=[Sample(1, 2, (made_up.MODEL,), "construct")],
    )
    past = history(build)
    assert [
        (start, end, [frame.function for frame in past.stacks[stack]])
        for start, end, stack in past.intervals
    ] == [
        (0, 1, ["construct"]),
        (1, 2, ["construct", "main"]),
        (2, 4, ["construct"]),
        (10, 11, ["executor"]),
    ]
