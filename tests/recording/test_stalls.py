"""Stalls and controls in the user's own code, which the table of known stalls does not hold.

Each runs once, as in a real job. The clock sets its pace, so it is no shorter on a fast machine.
"""

import itertools
import string
import time
import timeit

import pytest

from profiler.analysis.stacks.samples import function_of
from support import is_release

pytestmark = pytest.mark.paddle("2.6", "3")
PIR = is_release("3")
LENGTH = 613
SECONDS = 1.5
EACH_OP, EACH_PAIR = SECONDS / LENGTH, SECONDS / LENGTH**2


def chain(graph):
    x = graph.static.data("x", [4])
    for _ in range(LENGTH):
        x = graph.ops.tanh(x)
    return graph.main.global_block()


def kind_of(op):
    spin(EACH_PAIR)
    return op.name() if PIR else op.type


def spin(seconds):
    due = time.perf_counter() + seconds
    while time.perf_counter() < due:
        pass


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
            spin(EACH_PAIR * (kinds[first] == kinds[second]))


def all_pairs(ops):
    for first, second in itertools.product(ops, ops):
        spin(EACH_PAIR * (first is not second))


def each_of(ops):
    yield from ops


def searches_a_generator(ops):
    for op in ops:
        for other in each_of(ops):
            spin(EACH_PAIR * (other is not op))


class Cheap:
    def apply(self):
        time.sleep(SECONDS / 2)


class Costly:
    def apply(self):
        time.sleep(SECONDS / 2)


def linear_cpp_call(graph, x):
    due = time.monotonic() + SECONDS
    while time.monotonic() < due or len(graph.main.global_block().ops) < 100:
        x = graph.ops.tanh(x)
        str(graph.main) if PIR else graph.main.desc.serialize_to_string()


def unknown_linear_call(graph, x, layers=1200):
    """The clock sets its work only once, so that a busy machine slows it as it slows the ops."""
    each = min(timeit.repeat("str(1000)", number=10_000)) / 10_000
    for size in range(layers):
        for _ in range(5):
            x = graph.ops.tanh(x)
        for number in range(int(2 * SECONDS * size / layers**2 / each)):
            str(number)


def fixed_loop_for_each_op(graph, x):
    for _ in range(LENGTH):
        x = graph.ops.tanh(x)
        for _ in range(300):
            spin(EACH_OP / 300)


def fixed_number_of_sweeps(block):
    for _ in range(200):
        for _ in block.ops:
            spin(EACH_OP / 200)


def data_preparation(block):
    rows = [list(range(700)) for _ in range(300)]
    for row in rows:
        for _ in row:
            spin(SECONDS / 700 / 300)


def a_sleep(block):
    time.sleep(SECONDS)


def assert_proved(findings, culprit):
    first = findings[0]
    assert (first.kind, first.culprit.function) == ("superlinear", culprit)
    assert first.source and first.fix is None


def assert_not_accused(seen, control):
    sampled = {frame.function for sample in seen.build.process.samples for frame in sample.stack}
    assert control.__name__ in sampled
    assert {finding.kind for finding in seen.result.findings} <= {"slow"}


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
        stall(list(chain(graph).ops))

    assert_proved(seen.result.findings, culprit)


def test_a_linear_cpp_call_for_each_op_is_proved(graph, record):
    with record() as seen:
        linear_cpp_call(graph, graph.static.data("x", [4]))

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
            rewrite.apply()

    frames = {frame for sample in seen.build.process.samples for frame in sample.stack}
    applies = {function_of(frame)[1] for frame in frames if frame.function == "apply"}
    assert applies == {"Cheap.apply", "Costly.apply"}


@pytest.mark.paddle("3")
def test_the_backward_pass_through_many_conds_is_proved(graph, record):
    with record() as seen:
        x = graph.static.data("x", [4])
        x.stop_gradient = False
        y, flag = x, x.mean() > 0
        for _ in range(2000):
            y = graph.static.nn.cond(flag, y.tanh, y.exp)
        graph.static.gradients(y.mean(), x)

    proved = [each.culprit.function for each in seen.result.findings if each.kind == "superlinear"]
    assert proved == ["append_backward_ops"]


def test_an_unknown_linear_call_is_proved_by_its_trend(graph, record):
    with record() as seen:
        unknown_linear_call(graph, graph.static.data("x", [4]))

    assert_proved(seen.result.findings, "unknown_linear_call")


@pytest.mark.parametrize("control", [fixed_number_of_sweeps, data_preparation, a_sleep])
def test_slow_code_is_not_accused(graph, record, control):
    with record() as seen:
        control(chain(graph))
        graph.constant(1)

    assert_not_accused(seen, control)


def test_a_fixed_loop_for_each_op_is_not_accused(graph, record):
    with record() as seen:
        fixed_loop_for_each_op(graph, graph.static.data("x", [4]))

    assert_not_accused(seen, fixed_loop_for_each_op)


def test_pyinstrument_feeds_the_same_analysis(graph, record):
    with record(sampler="pyinstrument") as seen:
        scan_in_a_helper(list(chain(graph).ops))

    assert seen.build.process.sampler == "pyinstrument"
    assert seen.result.findings[0].culprit.function == "count_alike"
