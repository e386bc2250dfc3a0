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


def as_paddlex(config, onednn):
    """What PaddleX 3.4 sets for a CPU."""
    config.disable_gpu()
    if onednn:
        config.enable_mkldnn()
        config.set_mkldnn_cache_capacity(10)
    elif hasattr(config, "disable_mkldnn"):
        config.disable_mkldnn()
    config.set_cpu_math_library_num_threads(2)
    config.enable_new_executor()
    if hasattr(config, "set_optimization_level"):
        config.enable_new_ir(True)
        config.set_optimization_level(3)
    config.enable_memory_optim()
    config.disable_glog_info()


# Once the log is off it stays off, so the default comes first.
SETTINGS = {
    "default": lambda config: None,
    "PaddleX": lambda config: as_paddlex(config, onednn=True),
    "PaddleX without oneDNN": lambda config: as_paddlex(config, onednn=False),
}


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
    seen = {name: [predictions(path, SETTINGS[name]) for path in paths] for name in SETTINGS}
    seen["passes"] = served.PROGRAM_SUFFIX == ".json" and instrumented_passes()
print("\n" + json.dumps(seen))
