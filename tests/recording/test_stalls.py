"""Stalls and controls in the user's own code, which the table of known stalls does not hold."""

import dataclasses
import itertools
import string
import time

import pytest

from profiler.analysis import analyse
from profiler.analysis.detectors import thresholds
from profiler.analysis.stacks.samples import function_of
from profiler.capture.model import Sample
from sampling import CaptureWatcher, any_time_meets, on_a_fake_clock
from support import is_release

pytestmark = pytest.mark.paddle("2.6", "3")
PIR = is_release("3")
LENGTH = 613


def chain(graph):
    x = graph.static.data("x", [4])
    for _ in range(LENGTH):
        x = graph.ops.tanh(x)
    return graph.main.global_block()


def kind_of(op):
    spin(10)
    return op.name() if PIR else op.type


def spin(iterations):
    total = 0
    for number in range(iterations):
        total += number
    return total


def until_seen(work, *arguments, **enough):
    watcher = CaptureWatcher()
    while not watcher.has_seen(**enough):
        work(*arguments)


def while_loops(ops):
    outer = 0
    while outer < len(ops):
        inner = 0
        while inner < len(ops):
            kind_of(ops[inner])
            inner += 1
        outer += 1


def count_alike(ops, wanted):
    alike = 0
    for op in ops:
        alike += kind_of(op) == wanted
    return alike


def scan_in_a_helper(ops):
    for op in ops:
        count_alike(ops, kind_of(op))


def comprehensions(ops):
    return [sum(kind_of(other) == kind_of(op) for other in ops) for op in ops]


def by_index(ops):
    kinds = [kind_of(op) for op in ops]
    for first in range(len(kinds)):
        for second in range(len(kinds)):
            spin(8 * (kinds[first] == kinds[second]))


def all_pairs(ops):
    for first, second in itertools.product(ops, ops):
        spin(10 * (kind_of(first) == kind_of(second)))


def each_of(ops):
    yield from ops


def searches_a_generator(ops):
    for op in ops:
        for other in each_of(ops):
            spin(10 * (kind_of(other) == kind_of(op)))


class Cheap:
    def apply(self):
        time.sleep(0.05)


class Costly:
    def apply(self):
        time.sleep(0.05)


def linear_cpp_call(graph, x):
    for _ in range(100):
        x = graph.ops.tanh(x)
        str(graph.main) if PIR else graph.main.desc.serialize_to_string()


def unknown_linear_call(graph, x, history):
    for _ in range(LENGTH):
        x = graph.ops.tanh(x)
        history["text"] += "an op " * 400
        history["text"].count("no op")


def fixed_loop_for_each_op(graph, x):
    for _ in range(LENGTH):
        x = graph.ops.tanh(x)
        spin(30_000)


def fixed_number_of_sweeps(block):
    for _ in range(200):
        count_alike(block.ops, "tanh")


def data_preparation(block):
    rows = [list(range(700)) for _ in range(300)]
    for row in rows:
        for token in row:
            spin(token % 100)


def a_sleep(block):
    time.sleep(1.5)


def assert_proved(findings, culprit):
    first = findings[0]
    assert (first.kind, first.culprit.function) == ("superlinear", culprit)
    assert first.source and first.fix is None


def assert_not_accused(findings):
    assert {finding.kind for finding in findings} <= {"slow"}


@pytest.mark.parametrize(
    ("stall", "culprit"),
    [
        (while_loops, "while_loops"),
        (scan_in_a_helper, "count_alike"),
        (comprehensions, "comprehensions"),
        (by_index, "by_index"),
        (all_pairs, "all_pairs"),
        (searches_a_generator, "searches_a_generator"),
    ],
)
def test_a_stall_is_proved(graph, record, stall, culprit):
    with record() as seen:
        until_seen(stall, list(chain(graph).ops))

    assert_proved(seen.result.findings, culprit)


def test_a_linear_cpp_call_for_each_op_is_proved(graph, record):
    with record() as seen:
        until_seen(linear_cpp_call, graph, graph.static.data("x", [4]), seconds=1.5)

    assert_proved(seen.result.findings, "linear_cpp_call")


def test_a_scan_through_the_standard_library_is_counted_for_its_caller(graph, record):
    with record() as seen:
        x = graph.static.data("x", [4])
        for _ in range(70):
            x = graph.ops.tanh(x)
        string.Template("$program").substitute(program=graph.main)

    (rescan,) = (each for each in seen.build.process.rescans if each.accessor == "str(program)")
    assert rescan.caller.origin == "user"


def test_methods_of_one_name_are_told_apart(graph, record):
    with record() as seen:
        chain(graph)
        for rewrite in (Cheap(), Costly()):
            until_seen(rewrite.apply, seconds=0.2, probes=0)

    frames = {frame for sample in seen.build.process.samples for frame in sample.stack}
    applies = {function_of(frame)[1] for frame in frames if frame.function == "apply"}
    assert applies == {"Cheap.apply", "Costly.apply"}


@pytest.mark.paddle("3")
def test_the_backward_pass_through_many_conds_is_proved(graph, record, monkeypatch):
    """Counts are the evidence. The scans are too short to be sampled, so the hook times them."""
    any_time_meets(monkeypatch, thresholds.STALL)
    with record() as seen:
        x = graph.static.data("x", [4])
        x.stop_gradient = False
        y, flag = x, x.mean() > 0
        for _ in range(100):
            y = graph.static.nn.cond(flag, y.tanh, y.exp)
        graph.static.gradients(y.mean(), x)

    scan = max(seen.build.process.rescans, key=lambda rescan: rescan.calls)
    samples = [Sample(scan.start, scan.start + scan.seconds, (scan.caller,))]
    findings = analyse([dataclasses.replace(seen.build.process, samples=samples)]).findings
    proved = [each.culprit.function for each in findings if each.kind == "superlinear"]
    assert proved == ["append_backward_ops"]


def test_an_unknown_linear_call_is_proved_by_its_trend(graph, record):
    """A trend is made of times alone, so they come from a fake clock."""
    with record() as seen:
        until_seen(unknown_linear_call, graph, graph.static.data("x", [4]), {"text": ""})

    profile = on_a_fake_clock(
        seen.build.process, "unknown_linear_call", lambda op: op.block_size * 4e-6
    )
    assert_proved(profile.findings, "unknown_linear_call")


@pytest.mark.parametrize("control", [fixed_number_of_sweeps, data_preparation, a_sleep])
def test_slow_code_is_not_accused(graph, record, control):
    with record() as seen:
        until_seen(control, chain(graph), probes=0 if control is a_sleep else 30)
        graph.constant(1)

    sampled = {frame.function for sample in seen.build.process.samples for frame in sample.stack}
    assert control.__name__ in sampled
    assert_not_accused(seen.result.findings)


def test_a_fixed_loop_for_each_op_is_not_accused(graph, record):
    with record() as seen:
        until_seen(fixed_loop_for_each_op, graph, graph.static.data("x", [4]))

    assert_not_accused(seen.result.findings)


def test_pyinstrument_feeds_the_same_analysis(graph, record):
    with record(sampler="pyinstrument") as seen:
        until_seen(scan_in_a_helper, list(chain(graph).ops))

    assert seen.build.process.sampler == "pyinstrument"
    assert seen.result.findings[0].culprit.function == "count_alike"
