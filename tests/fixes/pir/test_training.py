"""Static training programs are the same with the fixes, and so are their losses and errors."""

import numpy as np
import paddle
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from paddle import nn, optimizer, static

from fixes.pir.comparing import assert_unchanged, examples
from fixes.pir.networks import PLAIN_STEPS, STEPS, Network
from paddle_compile_hooks.accelerate.fixes import pir_blocks

pytestmark = pytest.mark.paddle("3")

OPTIMIZERS = ["SGD", "Momentum", "Adam", "AdamW"]
# The CPU has no bfloat16 kernel for these, or for their gradients.
KEPT_IN_FLOAT32 = {"softmax", "layer_norm", "mean", "scale", "tanh", "exp"}


def step_lists(names):
    return st.lists(st.sampled_from(sorted(names)), min_size=1, max_size=6)


def losses_of(loss):
    executor = static.Executor(paddle.CPUPlace())
    executor.run(static.default_startup_program())
    inputs = [op.result(0) for op in loss.block.ops if op.name() == "pd_op.data"]
    batch = np.linspace(-1, 2, 32, dtype="float32").reshape(4, 8)
    feed = {value.name: batch for value in inputs if not value.persistable}
    return [float(executor.run(feed=feed, fetch_list=[loss])[0]) for _ in range(3)]


@examples(20)
@given(step_lists(STEPS), st.sampled_from(OPTIMIZERS), st.booleans())
@example(sorted(STEPS), "Adam", False)
def test_training(steps, optimizer_name, clipped):
    def build():
        loss = Network(steps)(static.data("x", [4, 8])).square().mean()
        clip = nn.ClipGradByGlobalNorm(1.0) if clipped else None
        getattr(optimizer, optimizer_name)(0.01, grad_clip=clip).minimize(loss)
        return losses_of(loss)

    losses = assert_unchanged(build)
    assert losses[0] != losses[-1]


@examples(4)
@given(step_lists(PLAIN_STEPS), st.permutations(OPTIMIZERS))
def test_two_optimizers(steps, optimizer_names):
    def build():
        x = static.data("x", [4, 8])
        networks = Network(steps), Network(steps[::-1])
        loss = networks[1](networks[0](x)).square().mean()
        for network, name in zip(networks, optimizer_names):
            getattr(optimizer, name)(0.01, parameters=network.parameters()).minimize(loss)
        return losses_of(loss)

    assert_unchanged(build)


@examples(8)
@given(step_lists({"dense", "shared", "frozen", "residual", "dead end", "branch"}))
def test_gradient_of_a_gradient(steps):
    def build():
        x = static.data("x", [4, 8])
        x.stop_gradient = False
        (slope,) = static.gradients(paddle.tanh(Network(steps)(x)), x)
        static.gradients(slope.square(), x)

    assert_unchanged(build)


def train_in_bfloat16(network, trainer, level, master_grad=False):
    network, trainer = paddle.amp.decorate(
        network, trainer, level, "bfloat16", master_grad=master_grad
    )
    with paddle.amp.auto_cast(custom_black_list=KEPT_IN_FLOAT32, level=level, dtype="bfloat16"):
        loss = network(static.data(paddle.utils.unique_name.generate("x"), [4, 8])).mean()
    trainer.minimize(loss)


@examples(10)
@given(step_lists(PLAIN_STEPS), st.sampled_from(["O1", "O2"]), st.booleans(), st.integers(1, 2))
def test_mixed_precision(steps, level, master_grad, network_count):
    def build():
        for _ in range(network_count):
            network = Network(steps)
            # SGD alone takes bfloat16 parameters on the CPU.
            kind = optimizer.SGD if level == "O2" else optimizer.AdamW
            train_in_bfloat16(network, kind(parameters=network.parameters()), level, master_grad)

    assert_unchanged(build)


def test_master_weights_among_accumulators():
    """They are all in place by the time that the update op turns out to have no CPU kernel."""

    def build():
        network = Network(["dense", "encoder"])
        train_in_bfloat16(network, optimizer.AdamW(parameters=network.parameters()), "O2")

    assert_unchanged(build, raises=TypeError)


def test_parameters_of_one_name():
    def build():
        network = nn.Sequential(*(nn.Linear(8, 8, paddle.ParamAttr("tied")) for _ in range(3)))
        train_in_bfloat16(network, optimizer.SGD(parameters=network.parameters()), "O2")

    assert_unchanged(build)


def test_parameter_renamed_between_casts():
    def build():
        first, second, third = (nn.Linear(8, 8) for _ in range(3))
        paddle.amp.decorate(first, level="O2", dtype="bfloat16")
        for op in static.default_startup_program().global_block().ops:
            if op.str_attr("parameter_name") == second.weight.name:
                op.set_str_attr("parameter_name", third.weight.name)
        paddle.amp.decorate(third, level="O2", dtype="bfloat16")

    assert_unchanged(build)


def test_training_where_the_cursor_steps_otherwise(monkeypatch):
    def build():
        network = Network(["late input", "residual", "late parameter", "late input"])
        optimizer.SGD().minimize(network(static.data("x", [4, 8])).mean())

    monkeypatch.setattr(pir_blocks, "_cursor_works", False)
    assert_unchanged(build)


def test_error_in_a_layer():
    def build():
        Network(["dense", "encoder"])(static.data("x", [4, 2, 8]))

    assert_unchanged(build, raises=ValueError)


def test_error_in_the_backward_pass():
    def build():
        x = static.data("x", [4, 8])
        x.stop_gradient = False
        hidden = static.nn.static_pylayer(paddle.tanh, [x], lambda slope: slope.reshape([5]))
        static.gradients(paddle.exp(hidden), x)

    assert_unchanged(build, raises=ValueError)
