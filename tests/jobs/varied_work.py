"""A little of each thing that the profiler has hooks for."""

import numpy
import paddle


def branching(x):
    return x + 1 if x.sum() > 0 else x


def looping(x):
    for _ in range(9):
        x = x.detach() + x[0]
    return x


def work():
    x = paddle.ones([2], "float32")
    traced = [paddle.jit.to_static(f, full_graph=f is looping)(x) for f in (branching, looping)]
    traced = [each.tolist() for each in traced]
    paddle.enable_static()
    ids = paddle.static.data("ids", [1], "int64")
    weight = paddle.nn.initializer.Constant(2)
    loss = paddle.nn.Embedding(4, 2, weight_attr=weight)(ids).mean()
    paddle.optimizer.SGD(0.5).minimize(loss)
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(paddle.static.default_startup_program())
    losses = [executor.run(feed={"ids": numpy.array([1])}, fetch_list=[loss]) for _ in range(3)]
    return traced, numpy.ravel(losses).tolist()
