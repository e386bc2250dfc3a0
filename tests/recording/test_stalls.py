"""Stalls and controls in the user's own code, which the table of known stalls does not hold."""

import time

import pytest

from support import is_release

pytestmark = pytest.mark.paddle("2.6", "3")
PIR = is_release("3")
LENGTH = 1237


def chain(graph, length=LENGTH):
    x = graph.static.data("x", [4])
    for _ in range(length):
        x = graph.ops.tanh(x)
    return graph.main.global_block()


def kind_of(op):
    spin(10)
    return op.name() if PIR else op.type


def spin(trips):
    total = 0
    for number in range(trips):
        total += number
    return total


def while_loops(graph):
    ops = list(chain(graph).ops)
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


def scan_in_a_helper(graph):
    ops = list(chain(graph).ops)
    for op in ops:
        count_alike(ops, kind_of(op))


def comprehensions(graph):
    ops = list(chain(graph).ops)
    return [sum(kind_of(other) == kind_of(op) for other in ops) for op in ops]


def by_index(graph):
    kinds = [kind_of(op) for op in chain(graph).ops]
    for first in range(len(kinds)):
        for second in range(len(kinds)):
            spin(8 * (kinds[first] == kinds[second]))


def linear_cpp_call(graph):
    x = graph.static.data("x", [4])
    for _ in range(LENGTH // 2):
        x = graph.ops.tanh(x)
        str(graph.main) if PIR else graph.main.desc.serialize_to_string()


def unknown_linear_call(graph):
    x, history = graph.static.data("x", [4]), {"text": ""}
    for _ in range(LENGTH):
        x = graph.ops.tanh(x)
        history["text"] += "an op " * 400
        history["text"].count("no op")


def fixed_loop_for_each_op(graph):
    x = graph.static.data("x", [4])
    for _ in range(LENGTH):
        x = graph.ops.tanh(x)
        spin(30_000)


def fixed_number_of_sweeps(graph):
    block = chain(graph)
    for _ in range(1000):
        count_alike(block.ops, "tanh")


def data_preparation(graph):
    chain(graph, 300)
    rows = [list(range(700)) for _ in range(700)]
    for row in rows:
        for token in row:
            spin(token % 100)


def a_sleep(graph):
    chain(graph, 300)
    time.sleep(1.5)
    graph.constant(1)


@pytest.mark.parametrize(
    ("stall", "culprit"),
    [
        (while_loops, "while_loops"),
        (scan_in_a_helper, "count_alike"),
        (comprehensions, "comprehensions"),
        (by_index, "by_index"),
        (linear_cpp_call, "linear_cpp_call"),
        (unknown_linear_call, "unknown_linear_call"),
    ],
)
def test_a_stall_is_proved(graph, record, stall, culprit):
    with record() as seen:
        stall(graph)

    first = seen.result.findings[0]
    assert (first.kind, first.culprit.function) == ("superlinear", culprit)
    assert first.source and first.fix is None


@pytest.mark.parametrize(
    "control", [fixed_loop_for_each_op, fixed_number_of_sweeps, data_preparation, a_sleep]
)
def test_slow_code_is_not_accused(graph, record, control):
    with record() as seen:
        control(graph)

    assert seen.build.samples
    assert {finding.kind for finding in seen.result.findings} <= {"slow"}


def test_pyinstrument_feeds_the_same_analysis(graph, record):
    with record(sampler="pyinstrument") as seen:
        scan_in_a_helper(graph)

    assert seen.build.process.sampler == "pyinstrument"
    assert seen.result.findings[0].culprit.function == "count_alike"
