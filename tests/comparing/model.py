"""A model for any release of Paddle. As a script: model.py SIZE [the size at which to fail]."""

import sys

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


if __name__ == "__main__":
    if sys.argv[1] in sys.argv[2:]:
        sys.exit(5)
    build(int(sys.argv[1]))
    print("built", sys.argv[1])
