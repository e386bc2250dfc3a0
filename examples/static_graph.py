"""One vocabulary for static graphs, in Paddle 1.x (`fluid`) and in Paddle 2 and 3."""

from __future__ import annotations

from typing import Any

import paddle

Tensor = Any  # a `Variable`, or from Paddle 3 a `Value`

MAJOR = int(paddle.__version__.split(".")[0])

if MAJOR == 1:
    from paddle import fluid

    static, ops, functional = fluid, fluid.layers, fluid.layers
    CPU = fluid.CPUPlace()
else:
    paddle.enable_static()
    static, ops, functional = paddle.static, paddle, paddle.nn.functional
    CPU = paddle.CPUPlace()


def seed(value: int) -> None:
    if MAJOR == 1:
        static.default_startup_program().random_seed = value
        static.default_main_program().random_seed = value
    else:
        paddle.seed(value)


def constant(value: float) -> Tensor:
    if MAJOR == 1:
        return ops.fill_constant([1], "float32", value)
    return ops.full([1], value, "float32")


def embedding(ids: Tensor, rows: int, width: int) -> Tensor:
    if MAJOR == 1:
        return static.embedding(ids, [rows, width])
    return paddle.nn.Embedding(rows, width)(ids)


def dense(x: Tensor, width: int) -> Tensor:
    if MAJOR == 1:
        return ops.fc(x, width, num_flatten_dims=len(x.shape) - 1)
    return paddle.nn.Linear(x.shape[-1], width)(x)


def layer_norm(x: Tensor) -> Tensor:
    if MAJOR == 1:
        return ops.layer_norm(x, begin_norm_axis=len(x.shape) - 1)
    return paddle.nn.LayerNorm(x.shape[-1])(x)


def dropout(x: Tensor, rate: float) -> Tensor:
    if MAJOR == 1:
        return ops.dropout(x, rate, dropout_implementation="upscale_in_train")
    return functional.dropout(x, rate)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    if MAJOR == 1:
        return ops.mean(ops.softmax_with_cross_entropy(logits, labels))
    return functional.cross_entropy(logits, labels)


def clipped_adam(learning_rate: float, clip_norm: float) -> Any:
    """Adam with global-norm clipping. Paddle 1.x needs the parameters to exist already."""
    if MAJOR == 1:
        static.clip.set_gradient_clip(static.clip.GradientClipByGlobalNorm(clip_norm))
        return static.optimizer.Adam(learning_rate)
    return paddle.optimizer.Adam(learning_rate, grad_clip=paddle.nn.ClipGradByGlobalNorm(clip_norm))
