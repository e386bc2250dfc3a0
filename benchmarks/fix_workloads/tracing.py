"""The workloads of the fixes of `to_static` and SOT, for Paddle 2.6 and 3."""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import Any, Callable

import paddle
from paddle import nn

WIDTH = 16


class Wave(nn.Layer):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        for _ in range(2):
            x = paddle.sin(x)
        return x


def stack(layer: Callable[[], Any], depth: int) -> Any:
    return nn.Sequential(*(layer() for _ in range(depth)))


def dense() -> Any:
    return nn.Linear(WIDTH, WIDTH)


def traced(function: Any) -> Any:
    x = paddle.zeros([2, WIDTH])
    x.stop_gradient = False
    converted = paddle.jit.to_static(function, full_graph=True)
    return getattr(converted, "forward", converted).get_concrete_program(x)[1]


def layers_traced(layer: Callable[[], Any], depth: int) -> Any:
    return traced(stack(layer, depth))


def for_training(layer: Callable[[], Any], depth: int) -> object:
    return layers_traced(layer, depth).train_program.program_attr


def same(x: Any) -> Any:
    return x


def helper_calls(count: int) -> None:
    def model(x: Any) -> Any:
        for _ in range(count):
            x = same(x)
        return paddle.sin(x)

    traced(model)


def translated(function: Any) -> None:
    paddle.jit.to_static(function, full_graph=False)(paddle.ones([1, 2, WIDTH]))


def layers_translated(layer: Callable[[], Any], depth: int) -> None:
    translated(stack(layer, depth))


def graph_breaks(count: int) -> None:
    """Translates a new function each time."""
    for _ in range(count):
        translated(eval("lambda x: paddle.sin(x) if x.sum() > 0 else x"))


def switches(count: int) -> None:
    """SOT asks of each Python object that it meets whether it is a builtin."""
    settings = [SimpleNamespace(is_on=False) for _ in range(count)]

    def model(x: Any) -> Any:
        for setting in settings:
            if setting.is_on:
                x = -x
        return paddle.sin(x)

    translated(model)


def unrolled_training(steps: int) -> object:
    """The backward program needs a value of each step."""

    def model(x: Any) -> Any:
        for _ in range(steps):
            x = paddle.sin(x)
        return x

    return traced(model).train_program.program_attr


WORKLOADS: dict[str, Callable[[], object]] = {
    "method-reconversion": partial(layers_traced, Wave, 300),
    "library-relisting": partial(helper_calls, 5000),
    "parameter-pruning": partial(layers_traced, dense, 600),
    "marker-rescan": partial(for_training, dense, 600),
    "keyword-rescan": partial(for_training, dense, 2500),
    "block-probing": partial(unrolled_training, 1000),
    "frame-collection": partial(graph_breaks, 10),
    "layer-inference": partial(
        layers_translated, partial(nn.TransformerEncoderLayer, WIDTH, 2, 8), 10
    ),
    "memo-rehash": partial(layers_translated, Wave, 150),
    "builtin-relisting": partial(switches, 4000),
}
