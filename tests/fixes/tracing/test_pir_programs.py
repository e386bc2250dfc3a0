"""to_static and SOT compile the same programs with the fixes."""

from unittest import mock

import paddle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paddle.jit.dy2static.pir_partial_program import FullGraphPreProcessPass, RunnableProgram
from paddle.jit.sot.opcode_translator.executor.executor_cache import OpcodeExecutorCache
from paddle.jit.sot.utils.envs import min_graph_size_guard
from paddle.jit.sot.utils.info_collector import BreakGraphReasonInfo

from fixes.pir.comparing import assert_unchanged, examples, installed, text_of
from fixes.pir.networks import PLAIN_STEPS, Network
from paddle_compile_hooks.shared.origins import HOOKS_ROOT

pytestmark = pytest.mark.paddle("3")


class Gated(paddle.nn.Layer):
    """Its `if` becomes an op under to_static, and breaks the graph under SOT."""

    def __init__(self, steps):
        super().__init__()
        self.network = Network(steps)
        # In dynamic mode, only a Layer with a hook is called through `name_struct`.
        self.network.register_forward_post_hook(lambda layer, inputs, output: output * 2)

    def forward(self, x):
        hidden = self.network(x)
        if hidden.sum() > 0:
            hidden = paddle.tanh(hidden)
        return hidden.square().mean()


def train(steps, full_graph):
    """The programs that were compiled, the reasons for graph breaks, and the losses."""
    programs, breaks, losses = [], [], []
    split, apply = RunnableProgram.split_forward_backward, FullGraphPreProcessPass.apply

    def record_program(runnable):
        programs.append(text_of(runnable.program))
        return split(runnable)

    def record_marked_program(graph_pass, program):
        programs.append(text_of(program))
        return apply(graph_pass, program)

    paddle.disable_static()
    paddle.seed(7)
    OpcodeExecutorCache().clear()
    with min_graph_size_guard(0), pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunnableProgram, "split_forward_backward", record_program)
        patch.setattr(FullGraphPreProcessPass, "apply", record_marked_program)
        patch.setattr(BreakGraphReasonInfo, "collect_break_graph_reason", breaks.append)
        model = paddle.jit.to_static(Gated(steps), full_graph=full_graph)
        trainer = paddle.optimizer.AdamW(0.01, parameters=model.parameters())
        for _ in range(3):
            loss = model(paddle.ones([4, 8]))
            loss.backward()
            trainer.step()
            trainer.clear_grad()
            losses.append(float(loss))
    paddle.enable_static()
    return programs, [str(reason) for reason in breaks], losses


@pytest.mark.parametrize("full_graph", [True, False])
@examples(2)
@given(st.lists(st.sampled_from(sorted(PLAIN_STEPS)), min_size=1, max_size=4))
def test_training(full_graph, steps):
    programs, breaks, losses = assert_unchanged(lambda: train(steps, full_graph))
    assert programs
    assert bool(breaks) != full_graph
    assert losses[0] != losses[-1]


def test_static_build_inside_sot():
    """SOT is offered every frame that runs, and so those of the fixes."""

    def with_side_program(x):
        paddle.enable_static()
        with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
            loss = paddle.nn.Linear(2, 2)(paddle.static.data("x", [2, 2])).mean()
            paddle.optimizer.SGD().minimize(loss)
        paddle.disable_static()
        return x + 1

    # This does Paddle's late imports, in which SOT would stumble over pytest's import hook.
    with_side_program(0)
    translated = []
    translate = OpcodeExecutorCache.translate

    def record_file(cache, frame, *args, **kwargs):
        translated.append(frame.f_code.co_filename)
        return translate(cache, frame, *args, **kwargs)

    with installed(), mock.patch.object(OpcodeExecutorCache, "translate", record_file):
        result = paddle.jit.to_static(with_side_program, full_graph=False)(paddle.ones([1]))
    assert result.item() == 2
    assert not [file for file in translated if file.startswith(HOOKS_ROOT)]
