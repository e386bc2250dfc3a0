"""Graph breaks, unrolled loops, and work that is done again, on real Paddle."""

import inspect

import numpy as np
import pytest

from profiler.analysis.detectors import unrolled
from profiler.analysis.detectors.case import RECURRING, REPEATED, STALL
from profiler.analysis.tracing import _in_plain_words
from profiler.compare.programs import sameness
from sampling import any_time_meets
from support import is_release

pytestmark = pytest.mark.paddle("2.6", "3")


@pytest.fixture(autouse=True)
def any_time_matters(monkeypatch):
    any_time_meets(monkeypatch, STALL, RECURRING, REPEATED)
    monkeypatch.setattr(unrolled, "MIN_OPS", 20)


def with_rule(seen, rule):
    return [finding for finding in seen.result.findings if finding.rule == rule]


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(index for index, line in enumerate(lines) if text in line)


def logs(x):
    print("so far")
    return x + 1


def breaking(x, factor):
    x = x * factor
    if x.sum() > 0:
        x = x + 1
    x = logs(x)
    x = x + x.mean().item()
    return x + len(x.tolist())


@pytest.mark.paddle("3")
def test_each_graph_break_has_its_line_its_reason_and_its_cost(eager, record):
    with record() as seen:
        traced = eager.jit.to_static(breaking, full_graph=False)
        for factor in (1.5, 2.5):
            traced(eager.ones([2]), factor)

    tracing = seen.build.tracing
    assert {each.site.line: each.reason for each in tracing.breaks} == {
        line_of(breaking, "if x"): "an `if` or a loop tests a tensor's value",
        line_of(logs, "print"): "SOT cannot trace `print` on these arguments",
        line_of(breaking, ".item"): "`.item()` needs a tensor's value",
        line_of(breaking, ".tolist"): "`.tolist()` needs a tensor's value",
    }
    assert all(each.count and each.seconds for each in tracing.breaks)
    assert sum(each.seconds for each in tracing.breaks) < seen.build.compile_seconds
    assert tracing.graphs > 1 and tracing.compiled_ops > 0
    assert any("factor == 2.5" in each.change for each in tracing.retraces)


@pytest.mark.paddle("3")
def test_a_whole_graph_has_no_break_and_none_of_our_code_in_it(eager, record):
    def detached(x):
        return eager.tanh(x.detach()) * x

    with record() as seen:
        for full_graph in (False, True):
            eager.jit.to_static(detached, full_graph=full_graph)(eager.ones([2]))

    assert seen.build.tracing.breaks == []
    converted = {span.detail.where for span in seen.build.process.spans if span.detail.where}
    assert converted and not any("paddle_compile_hooks" in where for where in converted)


def decoder(paddle, layers, bound):
    """Paddle 2.6 converts no closure, so `forward` reads all that it needs from `self`."""

    class Decoder(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.layers = paddle.nn.LayerList(paddle.nn.Linear(2, 2) for _ in range(layers))
            self.bound, self.is_shared = bound, layers == 1

        def forward(self, x):
            for index in range(self.bound(12)):
                x = self.layers[0 if self.is_shared else index](x).tanh()
            return x

    return paddle.jit.to_static(Decoder(), full_graph=True)


def test_an_unrolled_loop_is_named_in_the_users_own_file(eager, record):
    with record() as seen:
        decoder(eager, 1, int)(eager.ones([1, 2]))

    (finding,) = with_rule(seen, "unrolled-loop")
    assert finding.culprit.file.endswith("test_tracing.py")
    assert finding.culprit[1:3] == (line_of(decoder, "for index"), "forward")
    assert "12 iterations added 36 ops, 3 ops per iteration" in finding.evidence


def test_the_advice_keeps_the_loop_a_loop(eager, record):
    with record() as seen:
        decoder(eager, 1, eager.to_tensor)(eager.ones([1, 2]))

    assert with_rule(seen, "unrolled-loop") == []
    assert sum(op.type.endswith("tanh") for op in seen.build.ops) <= 2


def test_a_stack_of_distinct_layers_is_no_unrolled_loop(eager, record):
    with record() as seen:
        decoder(eager, 12, int)(eager.ones([1, 2]))

    assert seen.build.process.unrolled and with_rule(seen, "unrolled-loop") == []


def test_rows_of_unknown_number_stay_a_loop_when_written_as_advised(eager, record):
    def rows(x):
        import paddle

        total = paddle.zeros([2])
        for i in range(paddle.shape(x)[0]):
            total = total + x[i]
        return total

    spec = [eager.static.InputSpec([-1, 2])]
    with record() as seen:
        total = eager.jit.to_static(rows, spec, full_graph=True)(eager.ones([30, 2]))

    assert total.tolist() == [30, 30] and not seen.build.process.unrolled


def test_one_model_exported_again_and_not_several_models(eager, record, tmp_path):
    def export(model):
        eager.jit.save(model, str(tmp_path / "net"), [eager.static.InputSpec([-1, 2])])

    model, others = eager.nn.Linear(2, 2), [eager.nn.Linear(2, 2) for _ in range(3)]
    with record() as seen:
        for each in (model, model, model, *others):
            export(each)

    (finding,) = with_rule(seen, "export-again")
    assert (finding.kind, finding.count) == ("repeated-work", 2)


def train_once(graph, executor, scope=None):
    x = graph.static.data(graph.paddle.utils.unique_name.generate("x"), [2, 4])
    loss = graph.ops.mean(graph.dense(x, 4))
    graph.paddle.optimizer.SGD(0.1).minimize(loss)
    executor.run(graph.static.default_startup_program(), scope=scope)
    return x.name, loss


def test_equal_programs_in_new_scopes(graph, record):
    static = graph.static
    with record() as seen:
        for _ in range(6):
            with static.program_guard(static.Program(), static.Program()):
                executor, scope = static.Executor(graph.CPU), static.Scope()
                name, loss = train_once(graph, executor, scope)
                executor.run(feed={name: np.ones((2, 4), "f4")}, fetch_list=[loss], scope=scope)

    (finding,) = with_rule(seen, "recompile")
    assert finding.count == 5 and "the same ops and feeds" in finding.evidence


def test_models_that_pile_up_in_one_program(graph, record):
    feed = {}
    with record() as seen:
        executor = graph.static.Executor(graph.CPU)
        for _ in range(3):
            name, loss = train_once(graph, executor)
            feed[name] = np.ones((2, 4), "f4")
            executor.run(feed=feed, fetch_list=[loss])

    findings = with_rule(seen, "recompile")
    assert findings and all("a whole model had been added" in each.evidence for each in findings)


def test_the_advice_for_overwritten_weights_loads_them(eager):
    saved = {"weight": np.full((2, 2), 3, "f4"), "bias": np.ones(2, "f4")}
    with eager.LazyGuard():
        model = eager.nn.Linear(2, 2)
    if is_release("2.6", "3.0"):
        for name, entry in model.state_dict().items():
            entry.get_tensor().set(saved[name], eager.CPUPlace())
    else:
        model.set_state_dict(saved)

    assert model(eager.ones([1, 2])).tolist() == [[7, 7]]


def test_programs_that_differ_only_in_an_attribute_are_not_the_same(graph, record):
    def profile(slope):
        with record() as seen, graph.static.program_guard(graph.static.Program()):
            graph.paddle.nn.functional.leaky_relu(
                graph.dense(graph.static.data("x", [2, 4]), 4), slope
            )
        return seen.profile

    assert sameness(profile(0.5), profile(0.5)).same
    same, reason = sameness(profile(0.5), profile(0.25))
    assert same is False and ":0.5 and has" in reason


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("builtin function: <class 'int'> with args: Args(TensorVariable)", "`int()` needs"),
        ("builtin function: interp with args: Args(ConstantVariable)", "cannot trace `interp`"),
        ("builtin function: int with args: Args(ConstantVariable, ConstantVariable)", "`int` on"),
    ],
)
def test_only_a_tensors_conversion_is_said_to_need_its_value(message, words):
    assert words in _in_plain_words(f"BuiltinFunctionBreak: Not support {message}")


def test_a_variable_named_generator_is_no_generator():
    message = "FallbackError: Break graph in closure is not support. `co_freevars`: ('generator',)"

    assert "closure" in _in_plain_words(message)
