"""Each fix makes Paddle touch a number of ops in proportion to the program, and can be undone."""

import inspect
import linecache
import traceback
from unittest import mock

import paddle
import pytest
from paddle import nn, pir, static

from fixes.pir.comparing import FIXES, assert_unchanged, fresh_start, installed
from fixes.trial import exercised
from paddle_compile_hooks.accelerate import fixes, replacing
from paddle_compile_hooks.runtime.patches import locate

pytestmark = pytest.mark.paddle("3")


def stack_of(size):
    return nn.Sequential(*(nn.Linear(2, 2) for _ in range(size)))


def train(size):
    paddle.optimizer.AdamW().minimize(stack_of(size)(static.data("x", [1, 2])).mean())


def declare_inputs(size):
    for index in range(size * 4):
        paddle.tanh(static.data(f"x{index}", [1]))


def train_in_bfloat16(size):
    network = stack_of(size)
    trainer = paddle.optimizer.SGD(parameters=network.parameters())
    network, trainer = paddle.amp.decorate(network, trainer, "O2", "bfloat16")
    trainer.minimize(network(static.data("x", [1, 2], "bfloat16")).astype("float32").mean())


def convert(size):
    paddle.disable_static()
    paddle.jit.to_static(stack_of(size), full_graph=True)(paddle.ones([1, 2]))
    paddle.enable_static()


BUILDS = {
    "backward-rescan": train,
    "op-list-search": train,
    "layer-rescan": train,
    "input-rescan": declare_inputs,
    "initializer-search": train_in_bfloat16,
    "marker-rescan": convert,
}


def touches(build, size):
    """How often the build lists an op, compares it or asks for its name."""
    counts = []
    list_ops, name = pir.Block.ops.fget, pir.Operation.name

    def counted(result, count=1):
        counts.append(count)
        return result

    with fresh_start(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(pir.Block, "ops", property(lambda b: counted(list_ops(b), len(b))))
        patch.setattr(pir.Operation, "name", lambda op: counted(name(op)))
        patch.setattr(pir.Operation, "__eq__", lambda op, other: counted(op is other))
        build(size)
    return sum(counts)


def curvature(build, chosen):
    """The second difference of the counts, which is 0 for a straight line."""
    with installed(chosen):
        small, medium, large = (touches(build, size) for size in (4, 8, 12))
    return (large - medium) - (medium - small)


@pytest.mark.parametrize(("name", "build"), BUILDS.items())
def test_growth_is_linear_only_with_the_fix(name, build):
    assert curvature(build, FIXES) == 0
    assert curvature(build, [fix for fix in FIXES if fix != name]) > 0


@pytest.mark.parametrize(("name", "build"), BUILDS.items())
def test_a_fix_alone_shows_in_no_stack(name, build):
    """With all fixes on, one that hides our frames does so for the others too."""
    assert_unchanged(lambda: build(2), names=[name])


def test_source_files_are_checked_once_for_ops_of_one_place():
    def checks(size):
        with mock.patch.object(linecache, "checkcache") as check, installed(), fresh_start():
            declare_inputs(size)
        return check.call_count

    assert checks(1) == checks(3) > 0
    exercised("stack-reread")


def test_the_users_own_stacks_are_read_afresh():
    with installed():
        first, second = (traceback.extract_stack() for _ in range(2))
    assert first == second
    assert first[-1] is not second[-1]


def test_undo_restores_paddle():
    def state():
        targets = [target for fix in FIXES for target in fixes.load(fix).relies_on]
        present = map(locate, replacing.present(targets))
        codes = [inspect.unwrap(getattr(owner, name)).__code__ for owner, name in present]
        return codes, [dict(vars(kind)) for kind in (pir.Block, pir.Operation, pir.PassManager)]

    before = state()
    with installed():
        assert state() != before
    assert state() == before


def test_undo_in_the_middle_of_a_layer():
    with installed() as patches, fresh_start():

        class Undoing(nn.Layer):
            def forward(self, x):
                patches.undo()
                return paddle.tanh(x)

        result = Undoing()(static.data("x", [1]))
        assert result.get_defining_op().str_attr("struct_name") == "/Undoing/"
