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


def label():
    scores, labels = static.data("scores", [None, 3]), static.data("labels", [None, 1], "int64")
    loss = (static.layers if OLD else paddle.nn.functional).cross_entropy(scores, labels)
    run(loss, scores=np.ones((1, 3), "float32"), labels=np.array([[9]], "int64"))


def memory():
    paddle.disable_static()
    paddle.ones([2**44], "float64")  # more than a process can address


def converted():
    def widths(pixels):
        return {}[len(pixels.shape)]

    paddle.disable_static()
    whole = {"full_graph": True} if paddle.__version__ >= "2.6" else {}
    paddle.jit.to_static(widths, **whole)(paddle.ones([2]))


def loader():
    def sample(*_):
        return [np.array([int("seven")])]

    feeds = [static.data("words", [None, 1], "int64")]
    if OLD:
        batches = static.io.DataLoader.from_generator(feeds, capacity=1)
        batches.set_sample_generator(lambda: map(sample, [0]), 1, places=static.CPUPlace())
    else:
        paddle.disable_static()
        members = {"__getitem__": sample, "__len__": lambda _: 1}
        batches = paddle.io.DataLoader(
            type("Words", (paddle.io.Dataset,), members)(), num_workers=1
        )
    list(batches())


globals()[sys.argv[1]]()
