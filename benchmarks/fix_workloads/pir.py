"""The workloads of the fixes of Paddle 3's static graphs."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

import paddle
from paddle import nn

WIDTH = 16


def features(name: str = "features", dtype: str = "float32") -> Any:
    paddle.enable_static()
    return paddle.static.data(name, [2, WIDTH], dtype)


def dense_layers(depth: int) -> Any:
    return nn.Sequential(*(nn.Linear(WIDTH, WIDTH) for _ in range(depth)))


def unrolled_gradient(depth: int) -> None:
    hidden = start = features()
    start.stop_gradient = False
    for _ in range(depth):
        hidden = paddle.sin(hidden)
    paddle.static.gradients(hidden, start)


def layer_calls(depth: int) -> None:
    nn.Sequential(*(nn.ReLU() for _ in range(depth)))(features())


def feature_slots(count: int) -> None:
    for index in range(count):
        features(f"slot_{index}")


def bfloat16_training(depth: int) -> None:
    """With SGD, since AdamW has no bfloat16 kernel on the CPU."""
    inputs, network = features(dtype="bfloat16"), dense_layers(depth)
    optimizer = paddle.optimizer.SGD(parameters=network.parameters())
    network, optimizer = paddle.amp.decorate(network, optimizer, "O2", "bfloat16")
    optimizer.minimize(network(inputs).astype("float32").mean())


def deep_calls(count: int, depth: int = 30) -> None:
    """Builds ops from as deep a stack as a framework's."""
    if depth:
        deep_calls(count, depth - 1)
    else:
        hidden = features()
        for _ in range(count):
            hidden = paddle.sin(hidden)


WORKLOADS: dict[str, Callable[[], object]] = {
    "backward-rescan": partial(unrolled_gradient, 3000),
    "op-list-search": partial(unrolled_gradient, 15000),
    "layer-rescan": partial(layer_calls, 4000),
    "input-rescan": partial(feature_slots, 3000),
    "initializer-search": partial(bfloat16_training, 300),
    "stack-reread": partial(deep_calls, 10000),
}
