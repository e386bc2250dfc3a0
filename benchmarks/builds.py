"""The work that the overhead and size benchmarks time: `builds.py NAME SIZE`."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "examples"))

import numpy

import run_classifier
from static_graph import CPU, clipped_adam, dense, ops, static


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


if __name__ == "__main__":
    began = {"bert": bert, "chain": chain, "steps": steps}[sys.argv[1]](int(sys.argv[2]))
    print(f"seconds={time.perf_counter() - began}")
    print(*(line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line))
