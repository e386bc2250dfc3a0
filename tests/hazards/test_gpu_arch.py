"""No GPU is used: the capability is given, as with --gpu-arch."""

import numpy as np
import pytest

from support import is_release

pytestmark = pytest.mark.paddle

# The CPU builds of PIR refuse to build a float16 product, and 1.7 has no bfloat16.
HALF, NEEDED = ("bfloat16", 8.0) if is_release("3") else ("float16", 5.3)


def square(job, dtype):
    """Builds a product, and passes it on as the recorder does."""
    x = job.data(dtype, [4, 4], dtype)
    out = job.ops.matmul(x, x)
    op = job.program.global_block().ops[-1]
    if (op.name() if is_release("3") else op.type) in job.watch.gpu.op_types:
        job.watch.gpu.check_new_op(op)
    return out


def test_a_product_is_reported_as_it_is_built(job):
    job.install(gpu_arch=3.5)
    square(job, "float32")
    assert job.hazards == []
    square(job, HALF)
    hazard = job.only("gpu-arch")
    assert f"capability {NEEDED}, and --gpu-arch is 3.5" in hazard["evidence"]
    assert hazard["culprit"][2] == "square"


@pytest.mark.parametrize("capability", [None, NEEDED])
def test_a_gpu_that_is_new_enough_or_absent(job, capability):
    job.install(gpu_arch=capability)
    job.step({HALF: np.ones((4, 4), "float16")}, square(job, HALF))
    assert "gpu-arch" not in [hazard["rule"] for hazard in job.hazards]


@pytest.mark.paddle("2")
def test_bfloat16_needs_more_than_float16(job):
    job.install(gpu_arch=7.5)
    square(job, "float16")
    assert job.hazards == []
    square(job, "bfloat16")
    assert "bfloat16" in job.only("gpu-arch")["title"]


@pytest.mark.paddle("2")
def test_a_product_that_is_kept_on_the_cpu(job):
    job.install(gpu_arch=3.5)
    with job.static.device_guard("cpu"):
        square(job, "bfloat16")
    assert job.hazards == []


def test_a_program_that_was_built_earlier_is_checked_when_it_runs(job):
    out = square(job, HALF)
    job.install(gpu_arch=3.5)
    job.step({}, out)
    assert job.hazards[0]["rule"] == "gpu-arch"


@pytest.mark.paddle("1", "2")
def test_mixed_precision_retypes_products_after_they_are_built(job):
    job.install(gpu_arch=3.5)
    loss = job.ops.mean(job.dense(job.dense(job.data("x", [4, 4]))))
    if is_release("1"):
        job.static.contrib.mixed_precision.decorate(job.sgd()).minimize(loss)
    else:  # the one rewrite that a CPU build carries out
        job.static.amp.bf16.rewrite_program_bf16(job.program)
    hazard = job.only("gpu-arch")
    assert (hazard["count"], hazard["culprit"][2]) == (2, "dense")


@pytest.mark.paddle("2")
def test_a_rewrite_that_a_cpu_build_skips_is_noted(job, capfd):
    job.install(gpu_arch=3.5)
    loss = job.ops.mean(job.dense(job.data("x", [4, 4])))
    job.static.amp.decorate(job.sgd()).minimize(loss)
    assert job.hazards == []
    assert "--gpu-arch cannot see" in capfd.readouterr().err
