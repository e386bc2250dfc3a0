"""SOT translates the same frames with the fixes, and breaks its graphs in the same places."""

from unittest import mock

import paddle
import pytest
from paddle import nn
from paddle.jit.sot.opcode_translator.executor.executor_cache import OpcodeExecutorCache
from paddle.jit.sot.utils.envs import min_graph_size_guard

from fixes import trial
from fixes.tracing.traces import same_with_fixes

pytestmark = pytest.mark.paddle("2.6", "3")


class Gated(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(2, 2)

    def forward(self, x):
        x = self.linear(x)
        if x.abs().sum() > 0:
            x = paddle.tanh(x) + x
        return x


def translated_frames_and_result(function):
    cache = OpcodeExecutorCache()
    cache.clear()
    frames, translate = [], cache.translate

    def record(frame, *args, **kwargs):
        frames.append((frame.f_code.co_filename, frame.f_code.co_firstlineno))
        return translate(frame, *args, **kwargs)

    with min_graph_size_guard(0), mock.patch.object(cache, "translate", record):
        result = paddle.jit.to_static(function, full_graph=False)(paddle.ones([1, 2]))
    # On trial, each helper of a fix is wrapped by the tests.
    return [frame for frame in frames if frame[0] != trial.__file__], result


def test_graph_breaks():
    def run():
        model = nn.Sequential(Gated(), Gated())
        frames, result = translated_frames_and_result(model)
        result.sum().backward()
        return frames, result.tolist(), [each.grad.tolist() for each in model.parameters()]

    assert len(same_with_fixes(run)[0]) > 1
