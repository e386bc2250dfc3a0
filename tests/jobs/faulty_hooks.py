"""A job in which each of the profiler's hooks raises in turn, each in a forked child.

A hook is any function of ours that one of our wrappers calls. They are found by running the work.
"""

import contextlib
import inspect
import json
import os
import sys
import warnings
import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)

warnings.simplefilter("ignore")
import numpy  # noqa: E402
import paddle  # noqa: E402

import profiler  # noqa: E402


def branching(x):
    return x + 1 if x.sum() > 0 else x


def looping(x):
    for _ in range(9):
        x = x.detach() + x[0]
    return x


def work():
    x = paddle.ones([2], "float32")
    traced = [paddle.jit.to_static(f, full_graph=f is looping)(x) for f in (branching, looping)]
    paddle.enable_static()
    ids = paddle.static.data("ids", [1], "int64")
    weight = paddle.nn.initializer.Constant(2)
    loss = paddle.nn.Embedding(4, 2, weight_attr=weight)(ids).mean()
    paddle.optimizer.SGD(0.5).minimize(loss)
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(paddle.static.default_startup_program())
    losses = [executor.run(feed={"ids": numpy.array([1])}, fetch_list=[loss]) for _ in range(3)]
    return [each.tolist() for each in traced], numpy.ravel(losses).tolist()


def is_ours(frame):
    return frame is not None and "/paddle_compile_hooks/" in frame.f_code.co_filename


def hook_in(frame, event):
    caller = frame.f_back
    is_called_by_a_wrapper = is_ours(frame) and is_ours(caller) and not is_ours(caller.f_back)
    is_wrapper = frame.f_code.co_flags & inspect.CO_VARARGS
    if event == "call" and is_called_by_a_wrapper and not is_wrapper:
        return f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_code.co_name}"
    return None


def in_a_child(watch):
    """The work's result, the child's status and what it said."""
    with open("said", "w+") as said, open("result", "w+") as result:
        if not os.fork():
            os.dup2(said.fileno(), 2)
            sys.setprofile(watch)
            json.dump([work(), sorted(seen)], result)
            result.flush()
            os._exit(0)
        status = os.wait()[1]
        said.seek(0), result.seek(0)
        return status, json.loads(result.read() or "[null, []]"), said.read()


def failing(name):
    def watch(frame, event, argument):
        if hook_in(frame, event) == name:
            raise RuntimeError(f"{name} is broken")

    return watch


seen = set()
if sys.argv[1] == "enable":
    profiler.enable("out")
with profiler.profile("out") if sys.argv[1] == "profile" else contextlib.nullcontext():
    _, (expected, hooks), _ = in_a_child(lambda f, event, _: seen.add(hook_in(f, event) or ""))
    for hook in filter(None, hooks):
        status, (result, _), said = in_a_child(failing(hook))
        notes = [line for line in said.splitlines() if line.startswith("paddle-compile-prof")]
        print(json.dumps([hook, status, result == expected, notes]), flush=True)
    print(json.dumps(expected))
