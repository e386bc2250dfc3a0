"""A model that is mostly weights: storing it takes little memory, and is done only if it pays."""

import sys
from pathlib import Path

import paddle
import pytest
from paddle import nn

from cache.trial import FIRST, said
from cpp import served
from paddle_compile_hooks.accelerate.cache import key

pytestmark = pytest.mark.paddle("2.6", "3")

# It prints how far the peak of memory rose over one start, in MB.
PEAK = """
import re, sys, zlib, paddle
from cache.trial import cached
from cpp import served
from paddle_compile_hooks.accelerate.cache import entries

def peak():
    return int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]) / 1e3

entries.ALWAYS_STORED_BYTES = float("inf")
with cached("cache") as cache:
    config = paddle.inference.Config(sys.argv[1], sys.argv[2])
    served.SETTINGS[sys.argv[3]](config)
    before = peak()
    paddle.inference.create_predictor(config)
    print(f"\\n{peak() - before} {cache.outcome}")
"""
EXPORT = "from cache.test_large_models import export; export('table')"
MEGABYTES = 160


def export(path):
    """One table, and next to nothing for the passes to do."""
    paddle.disable_static(paddle.CPUPlace())
    net = nn.Embedding(MEGABYTES * 1000, 250, weight_attr=nn.initializer.Constant(1))
    net.eval()
    paddle.jit.save(net, str(path), [paddle.static.InputSpec([-1], "int64")])
    return str(path)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = export(tmp_path_factory.mktemp("models") / "table")
    yield path
    Path(f"{path}.pdiparams").unlink()


def assert_one_copy_of_the_weights(jobs, program, weights, settings):
    done = jobs.python(jobs.script(PEAK, prelude=False), program, weights, settings)
    rise, outcome = done.stdout.splitlines()[-1].split(" ", 1)

    assert outcome == FIRST and float(rise) < 1.25 * MEGABYTES


def test_a_miss_holds_the_weights_once(jobs, table):
    assert_one_copy_of_the_weights(
        jobs, table + served.PROGRAM_SUFFIX, f"{table}.pdiparams", "default"
    )


@pytest.mark.paddle("3")
def test_so_does_the_miss_of_a_translated_model(jobs):
    jobs.finish(jobs.start("env", "FLAGS_enable_pir_api=0", sys.executable, "-c", EXPORT))

    assert_one_copy_of_the_weights(jobs, "table.pdmodel", "table.pdiparams", "PaddleX")


def test_a_model_whose_hit_would_be_slower_is_not_stored_nor_hashed_again(
    jobs, cache, table, capfd, monkeypatch
):
    """Both sides are CPU time, and its hit would cost tens of times what its passes do."""
    paddle.inference.create_predictor(served.config_of(table))
    assert "not stored: a hit would not pay" in cache.outcome and cache.entries() == []
    assert "a hit would not pay" in said(capfd)[0]

    monkeypatch.delattr(key.Model, "hash")
    paddle.inference.create_predictor(served.config_of(table))

    assert cache.outcome.startswith("declined: an earlier launch did not store it: a hit would not")
    listed = jobs.tool("cache", cache.folder).stdout
    assert "not stored: a hit would not pay" in listed and "0 entries, 1 refusal" in listed
