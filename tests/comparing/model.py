"""A model for any release of Paddle."""

import paddle

if paddle.__version__.startswith("1."):
    import paddle.fluid as static

    ops = static.layers
else:
    static, ops = paddle.static, paddle
    paddle.enable_static()


def chain(length, after_each_op=lambda: None):
    hidden = static.data("x", [4, 8], "float32")
    for _ in range(length):
        hidden = ops.tanh(hidden)
        after_each_op()


def build(length, after_each_op=lambda: None):
    with static.program_guard(static.Program(), static.Program()):
        chain(length, after_each_op)
