"""Sends C++ exceptions, threads and forks through the layer. Usage: stress.py FOLDER [LIBRARY]"""

import os
import sys
import threading
from pathlib import Path

import numpy
import served

import profiler
from paddle_compile_hooks.runtime.cpp import library

paddle, static = served.paddle, served.paddle.static
folder = Path(sys.argv[1])
library.FILE = Path(sys.argv[2]) if sys.argv[2:] else library.FILE


def errors():
    """One from shape inference, and one from deep inside the predictor's stages."""
    paddle.enable_static()
    try:
        with static.program_guard(static.Program()):
            paddle.add(static.data("a", [2, 3]), static.data("b", [4, 5]))
    except ValueError as error:
        yield str(error).count("InvalidArgument")
    paddle.disable_static()
    try:
        served.start(served.config_of(folder / "broken"))
    except (ValueError, RuntimeError, OSError) as error:
        yield type(error), str(error).splitlines()[-1]


def in_threads(count):
    outputs = []

    def work():
        outputs.append(served.start(served.config_of(path)))

    threads = [threading.Thread(target=work) for _ in range(count)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    return outputs


def in_a_child():
    child = os.fork()
    if not child:
        is_right = numpy.array_equal(served.start(served.config_of(path)), expected)
        profiler.disable()
        os._exit(0 if is_right else 1)
    return os.waitpid(child, 0)[1]


path = served.export(folder / "net")
served.export(folder / "broken")
os.truncate(folder / "broken.pdiparams", 40)
expected, expected_errors = served.start(served.config_of(path)), list(errors())
assert len(expected_errors) == 2

with profiler.profile(folder / "out", quiet=True, fix=True):
    assert list(errors()) == expected_errors
    assert numpy.array_equal(in_threads(3), [expected] * 3)
    assert in_a_child() == 0
assert numpy.array_equal(served.start(served.config_of(path)), expected)
print("unharmed")
