"""Models come out the same, train the same, and take work in proportion to their size."""

import cProfile
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fixes.legacy import vocabulary as words
from fixes.legacy.twins import FIXES, describe, fixed, new_programs, same_with_fixes, seeded
from fixes.legacy.vocabulary import FLUID, base, features, loss_of, optimizer
from fixes.trial import exercised

pytestmark = pytest.mark.paddle("1.7", "2")

layers = st.lists(st.sampled_from(sorted(words.LAYERS)), min_size=1, max_size=6)
optimizers = st.tuples(
    st.sampled_from(["SGD", "Momentum", "Adam", "AdamW"]),
    st.sampled_from([None, "Value", "Norm", "GlobalNorm"]),
)
EVERY_LAYER = sorted(set(words.LAYERS) - {"loop"})
PLAIN_LAYERS = [name for name in EVERY_LAYER if name not in ("branch", "overwritten", "sparse")]


@settings(seeded, max_examples=40)
@given(
    models=st.lists(st.tuples(layers, optimizers), min_size=1, max_size=2),
    amp_level=st.sampled_from([None, None, "O1", "O2"]),
    allreduce=st.booleans(),
)
def test_any_model_is_built_the_same(models, amp_level, allreduce):
    """Paddle refuses some of these, and must then do so in the same words."""

    def build():
        x, pairs = features(), []
        for names, choice in models:
            loss = loss_of(names, x)
            trainer = optimizer(*choice)
            pairs += (words.with_amp(trainer, amp_level) if amp_level else trainer).minimize(loss)[
                1
            ]
        if allreduce:
            words.add_allreduce()
        return [[var and var.name for var in pair] for pair in pairs]

    same_with_fixes(build)


@settings(seeded, max_examples=6)
@given(st.lists(st.sampled_from(EVERY_LAYER), max_size=6), st.sampled_from([("SGD",), ("Adam",)]))
@example(EVERY_LAYER, ("Adam", "GlobalNorm"))
@example(PLAIN_LAYERS, ("AdamW", "Norm"))
def test_losses_are_equal(names, choice):
    """AdamW is kept from sparse gradients, on which Paddle 2.6 aborts."""

    def train():
        loss = loss_of(names, features())
        optimizer(*choice).minimize(loss)
        executor = base.Executor(base.CPUPlace())
        if not FLUID:
            words.paddle.seed(3)
        executor.run(base.default_startup_program())
        batch = np.linspace(-1, 2, 8, dtype="float32").reshape(words.BATCH, words.WIDTH)
        return [executor.run(feed={"features": batch}, fetch_list=[loss])[0].item() for _ in "123"]

    error, losses = same_with_fixes(train)
    assert error is None
    assert np.isfinite(losses).all()


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_mixed_precision_with_allreduce(level):
    def build():
        loss = loss_of(PLAIN_LAYERS, features())
        words.with_amp(optimizer("AdamW", "GlobalNorm"), level).minimize(loss)
        words.add_allreduce()
        return {op.type for op in loss.block.ops}

    error, types = same_with_fixes(build)
    assert error is None
    assert {"cast", "c_allreduce_sum"} <= types


def test_a_second_optimizer_with_clipping():
    def build():
        x = features()
        for names in (["dense", "shared"], ["shared", "attention"]):
            loss = loss_of(names, x)
            optimizer("Adam", "GlobalNorm").minimize(loss)

    assert same_with_fixes(build)[0] is None


def test_a_test_program_that_shares_the_startup_program():
    def build():
        for _ in ("train", "test"):
            with base.program_guard(base.Program()), base.unique_name.guard():
                loss_of(["attention"], features())
        return len(base.default_startup_program().global_block().ops)

    assert same_with_fixes(build) == (None, 10)


def test_a_gradient_that_is_written_twice_belongs_to_its_last_op():
    def build():
        loss = loss_of(["shared"], features())
        clip = base.clip if words.MOSTLY_FLUID else words.paddle.nn.clip
        loss.block.var("shared").error_clip = clip.ErrorClipByValue(1.0)
        optimizer("SGD").minimize(loss)
        return loss.block.var("shared@GRAD").op.type

    assert same_with_fixes(build) == (None, "clip")


def test_gradients_of_gradients():
    def build():
        x = features()
        x.stop_gradient = False
        hidden = words.dense(x)
        (slope,) = base.gradients(hidden * hidden, x)
        optimizer("SGD").minimize(words.ops.mean(slope * slope))

    assert same_with_fixes(build)[0] is None


def test_recomputation():
    def build():
        first = words.attention(words.dense(features()))
        loss = loss_of(["stopped", "residual", "attention"], first)
        base.backward.append_backward(loss, checkpoints=[first])

    assert same_with_fixes(build)[0] is None


def test_backward_inside_a_branch():
    def build():
        loss = loss_of(["residual", "dense"], features())

        def train():
            base.backward.append_backward(loss)

        words.nn.cond(loss > 0, train, train)

    assert same_with_fixes(build)[0] is None


@pytest.mark.paddle("2")
def test_gradients_summed_by_add_ops():
    def build():
        loss = loss_of(["overwritten", "residual", "overwritten"], features())
        base.backward.append_backward(loss)
        return "grad_add" in {op.type for op in loss.block.ops}

    base.set_flags({"FLAGS_max_inplace_grad_add": 8})
    try:
        assert same_with_fixes(build) == (None, True)
    finally:
        base.set_flags({"FLAGS_max_inplace_grad_add": 0})


@pytest.mark.parametrize("name", FIXES)
def test_a_fix_alone_shows_in_no_stack(name):
    """With all fixes on, one that hides our frames does so for the others too."""

    def build():
        loss = loss_of(["attention"], features())
        words.with_amp(optimizer("AdamW", "GlobalNorm"), "O1").minimize(loss)
        words.add_allreduce()

    assert same_with_fixes(build, [name]) == (None, None)


def test_source_files_are_checked_once_for_ops_of_one_place():
    def checks(depth):
        with mock.patch("linecache.checkcache") as check, fixed(), new_programs():
            loss_of(["stopped"] * depth, features())
        return check.call_count

    assert checks(2) == checks(6) > 0
    exercised("stack-reread")


def test_the_work_of_a_transformer_grows_linearly():
    """Counts calls, which unlike time are free of noise. Second differences show a square."""
    # There mixed precision casts, and so meets `amp-neighbour-rescan`, which has no fix.
    is_gpu_wheel_of_2 = not FLUID and base.core.is_compiled_with_cuda()

    def calls(depth):
        with fixed(), new_programs():
            profile = cProfile.Profile()
            profile.enable()
            loss = loss_of(["attention", "batch norm", "stopped"] * depth, features())
            trainer = optimizer("AdamW", "GlobalNorm")
            (trainer if is_gpu_wheel_of_2 else words.with_amp(trainer, "O1")).minimize(loss)
            words.add_allreduce()
            profile.disable()
        return sum(entry.callcount for entry in profile.getstats())

    _, small, middle, large = map(calls, (1, 2, 6, 10))
    assert (large - middle) / (middle - small) == pytest.approx(1, abs=0.005)


@pytest.mark.paddle("2.6")
@settings(seeded, max_examples=10)
@given(st.lists(st.sampled_from(EVERY_LAYER), max_size=4))
@example(EVERY_LAYER)
def test_the_executor_is_given_the_same_program(names):
    def build():
        loss = loss_of(["attention", *names], features())
        optimizer("Adam").minimize(loss)
        program, _ = base.Executor(base.CPUPlace())._executor_cache.get_program_and_executor(
            loss.block.program, {"features": None}, [loss], "feed", "fetch",
            base.CPUPlace(), base.global_scope(),
        )  # fmt: skip
        blocks = describe(program)
        for block in blocks:  # C++ lists them in the order of a hash table
            block["python variables"].sort()
        return blocks

    error, blocks = same_with_fixes(build)
    assert error is None
    assert "share_buffer" in [op[0] for op in blocks[0]["ops"]]
