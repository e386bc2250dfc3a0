"""`to_static` keeps the same parameters, in the same order, and finds them in one pass."""

from unittest import mock

import paddle
import pytest
from paddle import nn

from fixes.tracing.traces import (
    bare_and_fixed,
    describe,
    needs,
    same_with_fixes,
    whole_graph,
)

pytestmark = [pytest.mark.paddle("2"), needs("parameter-pruning")]


class Partly(nn.Layer):
    def __init__(self):
        super().__init__()
        self.in_branch, self.unused, self.shared = (nn.Linear(2, 2) for _ in range(3))
        self.register_buffer("written", paddle.zeros([1, 2]))

    def forward(self, x):
        x = self.shared(self.shared(x))
        paddle.assign(x.detach(), self.written)
        if x.abs().sum() > 0:
            x = self.in_branch(x)
        return x.sum()


def traced(layers):
    return whole_graph(layers).forward.get_concrete_program(paddle.ones([1, 2]))[1]


def test_the_same_parameters_are_kept_and_trained():
    def run():
        model = Partly()
        layer = traced(model)
        model(paddle.ones([1, 2])).backward()
        names = {tensor.name: name for name, tensor in model.state_dict().items()}
        kept = sorted(names[parameter.name] for parameter in layer._params)
        # Paddle 2.5 has them from a set, so their order is tried on a list of our own.
        layer._params = list(model.state_dict().values())
        layer._prune_unused_params(layer._origin_main_program)
        return (
            kept,
            [names[parameter.name] for parameter in layer._params],
            [each.grad is not None and each.grad.tolist() for each in model.parameters()],
            describe(model.forward.main_program),
        )

    kept = same_with_fixes(run)[0]
    assert {name.split(".")[0] for name in kept} == {"in_branch", "shared", "written"}


def test_no_op_is_read_again_for_each_parameter():
    def reads():
        layer = traced(nn.Sequential(*(nn.Linear(2, 2) for _ in range(10))))
        program = layer._origin_main_program
        ops = program.global_block().ops
        read = mock.Mock(side_effect=type(ops[0]).input_arg_names.fget)
        with mock.patch.object(type(ops[0]), "input_arg_names", property(read)):
            layer._prune_unused_params(program)
        return read.call_count

    bare, fixed = bare_and_fixed(reads)
    assert bare > 200
    assert fixed == 20 + 20  # the ops, and one more for each parameter
