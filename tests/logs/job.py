"""Makes real Paddle write a log: `job.py CASE`. The samples named after a release came from it."""

import sys
import zlib  # noqa: F401  (on 2.6 it must come before Paddle)

import numpy as np
import paddle

OLD = paddle.__version__.startswith("1.")
if OLD:
    from paddle import fluid as static
else:
    from paddle import static

    paddle.enable_static()


def run(fetch, **feed):
    executor = static.Executor(static.CPUPlace() if OLD else paddle.CPUPlace())
    executor.run(static.default_startup_program())
    executor.run(feed=feed, fetch_list=[fetch])


def lookup():
    words = static.data("words", [None, 1], "int64")
    vectors = static.embedding(words, [50, 8]) if OLD else paddle.nn.Embedding(50, 8)(words)
    run(vectors, words=np.array([[7], [64]], "int64"))


def reshape():
    pixels = static.data("pixels", [None, 4])
    grid = (static.layers if OLD else paddle).reshape(pixels, [3, 5])
    run(grid, pixels=np.ones((2, 4), "float32"))


def clip():
    pixels = static.data("pixels", [None, 4])
    if OLD:
        loss = static.layers.mean(static.layers.fc(pixels, 4))
        static.clip.set_gradient_clip(static.clip.GradientClipByGlobalNorm(1.0))
        static.optimizer.SGD(0.1).minimize(loss)
    else:
        loss = paddle.mean(static.nn.fc(pixels, 4))
        paddle.optimizer.SGD(0.1, grad_clip=paddle.nn.ClipGradByGlobalNorm(1.0)).minimize(loss)


{"lookup": lookup, "reshape": reshape, "clip": clip}[sys.argv[1]]()
