"""SOT's trial programs keep one frame for each op. The program that runs keeps whole stacks."""

import re
import traceback
from unittest import mock

import paddle
import pytest
from paddle import nn
from paddle.jit.sot.utils.envs import min_graph_size_guard
from paddle.jit.sot.utils.exceptions import InnerError

from fixes.tracing.traces import bare_and_fixed, dy2static, needs, same_with_fixes

pytestmark = [pytest.mark.paddle("3"), needs("layer-inference")]


def translate(net, x):
    with min_graph_size_guard(0):
        return paddle.jit.to_static(lambda x: net(x) + 1, full_graph=False, backend=None)(x)


def stack_depths():
    """Of each program that is traced: whether it is a trial, and its deepest stack."""
    depths, program = [], dy2static("program_translator").ConcreteProgram
    trace = program.pir_from_func_spec

    def record(*args, **kwargs):
        traced = trace(*args, **kwargs)
        callers = (frame.f_code.co_name for frame, _ in traceback.walk_stack(None))
        ops = traced.main_program.global_block().ops
        deepest = max(len(op.callstack) for op in ops if op.has_attr("op_callstack"))
        depths.append(("infer_meta_for_layer" in callers, deepest))
        return traced

    with mock.patch.object(program, "pir_from_func_spec", record):
        translate(nn.Conv2D(2, 2, 1), paddle.ones([1, 2, 2, 2]))
    return dict(depths)


def test_only_the_trial_programs_have_short_stacks():
    bare, fixed = bare_and_fixed(stack_depths)

    assert fixed[True] < bare[True] / 4
    assert fixed[False] == bare[False]


def test_a_model_trains_the_same():
    def run():
        net = nn.Sequential(nn.Conv2D(2, 4, 3), nn.BatchNorm2D(4), nn.Dropout(), nn.Hardswish())
        result = translate(net, paddle.rand([2, 2, 4, 4]))
        result.sum().backward()
        grads = [each.grad.tolist() for each in net.parameters() if not each.stop_gradient]
        return result.tolist(), grads, [each.tolist() for each in net.state_dict().values()]

    same_with_fixes(run)


def test_a_layer_that_refuses_its_input_raises_the_same_error():
    def run():
        # Before 3.3 the trial program lets it pass, and the program that runs refuses it.
        with pytest.raises((InnerError, ValueError), match="channel") as raised:
            translate(nn.Conv2D(3, 2, 1), paddle.ones([1, 2, 2, 2]))
        return re.sub(r"object_\d+", "", str(raised.value))

    same_with_fixes(run)
