"""The work that the overhead, size and first-step benchmarks time: `builds.py NAME SIZE`."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "examples"))

import numpy
import paddle

import run_classifier
from static_graph import CPU, clipped_adam, dense, ops, seed, static


def bert(layers: int) -> float:
    start = time.perf_counter()
    run_classifier.optimize(run_classifier.build_loss(layers))
    return start


def chain(length: int) -> float:
    start = time.perf_counter()
    hidden = static.data("x", [4, 8])
    for _ in range(length):
        hidden = ops.tanh(hidden)
    return start


def steps(count: int) -> float:
    loss = ops.mean(dense(dense(static.data("x", [4, 8]), 8), 8))
    clipped_adam(0.01, 1.0).minimize(loss)
    executor, feed = static.Executor(CPU), {"x": numpy.ones((4, 8), "float32")}
    executor.run(static.default_startup_program())
    start = time.perf_counter()
    for _ in range(count):
        executor.run(feed=feed, fetch_list=[loss], use_program_cache=True)
    return start


def first_step(layers: int) -> float:
    start = time.perf_counter()
    seed(run_classifier.SEED)
    loss = run_classifier.build_loss(layers)
    run_classifier.optimize(loss)
    run_classifier.train(loss, steps=1)
    return start


def traced_step(layers: int) -> float:
    paddle.disable_static()
    seed(run_classifier.SEED)
    encoders = [paddle.nn.TransformerEncoderLayer(8, 2, 16) for _ in range(layers)]
    net, tokens = paddle.nn.Sequential(*encoders), paddle.randn([2, 4, 8])
    start = time.perf_counter()
    loss = paddle.jit.to_static(net, full_graph=True)(tokens).abs().mean()
    loss.backward()
    print(f"step 1: loss {loss.item():.4f}")
    return start


if __name__ == "__main__":
    builds = {build.__name__: build for build in (bert, chain, steps, first_step, traced_step)}
    began = builds[sys.argv[1]](int(sys.argv[2]))
    print(f"seconds={time.perf_counter() - began}")
    print(*(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line))
