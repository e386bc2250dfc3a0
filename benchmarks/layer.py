"""Measures what the C++ layer costs a step, by turning it on and off in one process."""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import tempfile
import time
import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)
from typing import Any, Callable, Iterator

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy
import paddle

from paddle_compile_hooks.record.recorder import Recorder
from paddle_compile_hooks.record.timing import Timing
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.import_callbacks import ImportWatcher

Step = Callable[[], object]

BATCH = numpy.ones((4, 8), "float32")
STEPS_IN_A_ROUND = 50


def tiny_net() -> Any:
    """Its ops do next to no arithmetic, so that any cost for each op shows in full."""
    return paddle.nn.Sequential(*[paddle.nn.Linear(8, 8) for _ in range(8)])


def dynamic(compiled: Callable[[Any], Any] = lambda net: net) -> Step:
    net, x = compiled(tiny_net()), paddle.to_tensor(BATCH)
    optimizer = paddle.optimizer.Adam(parameters=net.parameters())

    def step() -> None:
        net(x).mean().backward()
        optimizer.step()
        optimizer.clear_grad()

    return step


def to_static() -> Step:
    return dynamic(lambda net: paddle.jit.to_static(net, full_graph=True))


def predictor() -> Step:
    with tempfile.TemporaryDirectory() as folder:
        paddle.jit.save(tiny_net(), f"{folder}/net", [paddle.static.InputSpec(BATCH.shape)])
        (program,) = {"net.json", "net.pdmodel"}.intersection(os.listdir(folder))
        config = paddle.inference.Config(f"{folder}/{program}", f"{folder}/net.pdiparams")
        made = paddle.inference.create_predictor(config)
    made.get_input_handle(made.get_input_names()[0]).copy_from_cpu(BATCH)
    return lambda: made.run()


def static() -> Step:
    paddle.enable_static()
    loss = tiny_net()(paddle.static.data("x", BATCH.shape)).mean()
    paddle.optimizer.Adam().minimize(loss)
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(paddle.static.default_startup_program())
    return lambda: executor.run(feed={"x": BATCH}, fetch_list=[loss])


@contextlib.contextmanager
def layer() -> Iterator[None]:
    hooks = Hooks(ImportWatcher(), note=print)
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(hooks):
        timing = Timing(hooks, Recorder())
        timing.write_to(folder)
        yield
        timing.close()


def median_step(step: Step) -> float:
    seconds = []
    for _ in range(STEPS_IN_A_ROUND):
        start = time.perf_counter()
        step()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    rounds = parser.parse_args().rounds
    print(f"| Step on {paddle.__version__} | Without the layer | With it |\n|---|---|---|")
    for make in (dynamic, to_static, predictor, static):
        step, bare, ratios = make(), [], []
        for _ in range(rounds):
            # Steps are slower after the pause of setting up, so both sides must follow one.
            with layer():
                pass
            bare.append(median_step(step))
            with layer():
                ratios.append(median_step(step) / bare[-1])
        cells = f"{statistics.median(bare) * 1e6:,.0f} µs | {statistics.median(ratios):.3f}×"
        print(f"| {make.__name__} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
