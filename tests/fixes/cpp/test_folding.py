"""A predictor whose constants were folded with the fixes gives the bits of one without."""

import concurrent.futures
import ctypes
import os

import numpy
import paddle
import pytest
from paddle import nn

from cpp import served
from fixes.cpp import random_convnets
from fixes.cpp.checking import OF_FOLDING, applied, differing

pytestmark = [
    pytest.mark.paddle("3"),
    pytest.mark.skipif(not OF_FOLDING, reason="no fix of folding is verified or on trial here"),
]
needs_our_loop = pytest.mark.skipif("weight-folding" not in OF_FOLDING, reason="not verified here")

MODELS = int(os.environ.get("RANDOM_MODELS", "15"))
TO_NEAREST, UPWARD = 0, 0x800  # of <fenv.h> on x86


def test_random_models_give_the_same_bits(tmp_path):
    unchecked = dict.fromkeys(OF_FOLDING, 0)
    for seed in range(MODELS):
        path = random_convnets.export(seed, tmp_path)
        bare = random_convnets.predictions(path)
        for verify in False, True:
            with applied(verify) as by_fix:
                assert random_convnets.predictions(path) == bare, f"seed {seed}"
            assert not differing(by_fix), f"seed {seed}"
            for name in OF_FOLDING:
                unchecked[name] += by_fix[name].unchecked

    # These answers were ours alone, with no run of Paddle's code beside them.
    assert min(unchecked.values()) >= MODELS / 3, unchecked


def test_predictors_that_are_made_at_once_give_the_same_bits(tmp_path):
    paths = [random_convnets.export(seed, tmp_path) for seed in (1, 2)]
    bare = list(map(random_convnets.predictions, paths))

    with applied(verify=False), concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert list(pool.map(random_convnets.predictions, paths * 2)) == bare * 2


@pytest.fixture
def with_factors(tmp_path):
    """Exports a convolution that has each odd number as a weight, in each channel."""

    def export(factors):
        paddle.disable_static(paddle.CPUPlace())
        odd = random_convnets.ODD_NUMBERS
        conv, norm = nn.Conv2D(4, len(factors), 3, bias_attr=False), nn.BatchNorm2D(len(factors))
        conv.weight.set_value(numpy.resize(odd, conv.weight.shape))
        norm.weight.set_value(numpy.array(factors, "float32"))
        return served.export(tmp_path / "net", nn.Sequential(conv, norm))

    return export


def products_compared(path):
    with applied(verify=True) as by_fix:
        paddle.inference.create_predictor(served.config_of(path))
    assert not differing(by_fix)
    return by_fix["weight-folding"].compared


@needs_our_loop
def test_each_odd_weight_times_each_odd_factor_has_the_bits_of_onednn(with_factors):
    odd = random_convnets.ODD_NUMBERS

    assert products_compared(with_factors([*odd[~numpy.isnan(odd)], 0.3, -3])) == 1


@needs_our_loop
def test_a_factor_that_is_nan_is_left_to_onednn(with_factors):
    assert products_compared(with_factors([1, numpy.nan])) == 0


@needs_our_loop
def test_another_rounding_mode_is_left_to_onednn(with_factors):
    path, libm = with_factors([0.3, 3]), ctypes.CDLL("libm.so.6")
    assert products_compared(path) == 1

    libm.fesetround(UPWARD)
    try:
        assert products_compared(path) == 0
    finally:
        libm.fesetround(TO_NEAREST)


@needs_our_loop
def test_a_product_in_a_prediction_is_left_to_onednn(tmp_path):
    class Gate(nn.Layer):
        def forward(self, x):
            return x * x.mean([1, 2, 3], keepdim=True)

    path = served.export(tmp_path / "gate", nn.Sequential(nn.Linear(4, 4), Gate()))
    with applied(verify=True) as by_fix:
        served.start(served.config_of(path))

    assert by_fix["weight-folding"].calls == 0
