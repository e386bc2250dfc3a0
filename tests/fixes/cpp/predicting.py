"""Predicts with each of people's settings, and prints digests. Usage: predicting.py bare|fixed"""

import contextlib
import hashlib
import json
import sys
import zlib  # noqa: F401  On 2.6 it segfaults if it is imported after Paddle.

import numpy
import paddle
from paddle import nn

from cpp import served
from fixes import trial
from fixes.cpp import checking


def predictions(path, settings):
    """Three, of two shapes: a wrong predictor can be right the first time."""
    config = served.config_of(path)
    settings(config)
    predictor = paddle.inference.create_predictor(config)
    batches = (served.IMAGE, -served.IMAGE, numpy.tile(served.IMAGE, (3, 1, 1, 1)))
    outputs = [served.predict(predictor, batch) for batch in batches]
    return hashlib.sha1(b"".join(output.tobytes() for output in outputs)).hexdigest()


def instrumented_passes():
    """Statistics and printing make a pass manager call its instrumentation."""
    paddle.enable_static()
    program = paddle.static.Program()
    with paddle.static.program_guard(program):
        paddle.tanh(paddle.static.data("x", [1]))
    manager = paddle.pir.PassManager()
    manager.add_pass("dead_code_elimination_pass", {})
    manager.enable_print_statistics()
    manager.enable_ir_printing()
    manager.run(program)
    return [op.name() for op in program.global_block().ops]


paddle.seed(0)
paths = [served.export("linear", nn.Linear(4, 2)), served.export("convnet")]
with trial.applied(checking.FIXES) if sys.argv[1] == "fixed" else contextlib.nullcontext():
    seen = {
        name: [predictions(path, served.SETTINGS[name]) for path in paths]
        for name in served.SETTINGS
    }
    seen["passes"] = served.PROGRAM_SUFFIX == ".json" and instrumented_passes()
print("\n" + json.dumps(seen))
