"""In PIR, a script may take one of Paddle's builtins under a name of its own before `enable()`."""

import functools
import json
import traceback
import types

import numpy
import pytest

import profiler
from profiler import reports

pytestmark = pytest.mark.paddle("3")


def in_a_module(builtin):
    module = types.ModuleType("model")
    module.act = builtin
    return lambda: module.act


def in_a_closure(builtin):
    return lambda: builtin


def in_a_default(builtin):
    return lambda act=builtin: act


def in_a_keyword_default(builtin):
    return lambda *, act=builtin: act


def in_an_attribute(builtin):
    class Model:
        def __init__(self, act):
            self.act = act

    model = Model(builtin)
    return lambda: model.act


def in_a_class(builtin):
    class Model:
        pass

    Model.act = builtin
    return lambda: Model.act


def in_a_list(builtin):
    acts = [builtin]
    return lambda: acts[0]


HOLDERS = [
    *(in_a_module, in_a_closure, in_a_default, in_a_keyword_default),
    *(in_an_attribute, in_a_class, in_a_list),
]


def types_in(result):
    return [kind for _, kind in result.graph.nodes(data="type")]


def untimed_in(result):
    return reports.load(result.directory).slowest.process.totals.get("untimed_ops", 0)


def test_each_holder_is_recorded_and_then_restored(graph, record):
    names = ["tanh", "sin", "cos", "exp", "erf", "sinh", "cosh"]
    builtins = graph.paddle._C_ops
    getters = [hold(getattr(builtins, name)) for hold, name in zip(HOLDERS, names)]
    for get in getters * 100:  # Python caches what it looks up often
        get()
    x = graph.static.data("x", [4])
    with record() as seen:
        for get in getters:
            get()(x)

    assert types_in(seen.result) == [f"pd_op.{name}" for name in names]
    assert untimed_in(seen.result) == 0
    assert [get() for get in getters] == [getattr(builtins, name) for name in names]


def test_a_whole_module_of_builtins(graph, record):
    names = dict(vars(graph.paddle._C_ops))
    with record() as seen:
        names["tanh"](graph.static.data("x", [4]))

    assert types_in(seen.result) == ["pd_op.data", "pd_op.tanh"]


def test_a_name_taken_in_one_recording_serves_the_next(graph, record):
    x = graph.static.data("x", [4])
    with record():
        tanh = graph.paddle._C_ops.tanh
    tanh(x)
    with record() as seen:
        tanh(x)

    assert types_in(seen.result) == ["pd_op.tanh"]


def test_a_builtin_that_is_a_key_is_left_alone(graph, tmp_path):
    get = in_a_module(graph.paddle._C_ops.tanh)
    gains = {get(): 5 / 3}
    with profiler.profile(tmp_path / "out", quiet=True):
        assert get() in gains


def test_what_cannot_be_timed_is_counted(graph, tmp_path):
    from paddle._C_ops import concat, split

    tanh = functools.partial(graph.paddle._C_ops.tanh)
    block = graph.main.global_block()
    with profiler.profile(tmp_path / "out", quiet=True) as result:
        x = graph.static.data("x", [2, 4])
        for _ in range(3):
            x = graph.ops.sin(concat(split(tanh(x), [2, 2], 1), 1))

    assert types_in(result) == ["pd_op.data", *["pd_op.sin"] * 3]
    report = json.loads((result.directory / "report.json").read_text())
    assert report["ops"] == {"total": len(block), "timed": 4}
    assert f"{len(block) - 4} ops could only be counted" in " ".join(report["notes"])


def test_ops_that_paddle_makes_by_itself_are_not_counted(graph, tmp_path):
    from paddle._C_ops import tanh

    paddle, static, model = graph.paddle, graph.static, str(tmp_path / "model")
    feed = {"x": numpy.ones((2, 4), "float32")}
    with profiler.profile(tmp_path / "out", quiet=True) as result:
        x = static.data("x", [2, 4])
        out = tanh(graph.dense(x, 4))
        with static.program_guard(graph.main.clone()):
            assert isinstance(traceback.extract_stack(), traceback.StackSummary)
        graph.clipped_adam(0.1, 1.0).minimize(graph.ops.mean(out))
        executor = static.Executor(graph.CPU)
        executor.run(graph.startup)
        executor.run(graph.main, feed, [out])
        static.save_inference_model(model, [x], [out], executor)
        paddle.inference.create_predictor(
            paddle.inference.Config(f"{model}.json", f"{model}.pdiparams")
        )
        loaded, _, (fetched,) = static.load_inference_model(model, executor)
        with static.program_guard(loaded):
            tanh(fetched)

    assert untimed_in(result) == 2


@pytest.mark.parametrize("full_graph", [True, False])
def test_tracing_adds_no_untimed_op(eager, tmp_path, full_graph):
    from paddle._C_ops import erf

    def forward(x):
        for _ in range(12):  # SOT leaves a smaller graph eager
            x = x * 2
        return x

    x = eager.to_tensor([1.0], stop_gradient=False)
    with profiler.profile(tmp_path / "out", quiet=True) as result:
        erf(eager.jit.to_static(forward, full_graph=full_graph)(x)).backward()

    assert len(result.graph) > 0
    assert untimed_in(result) == 0
