"""A small exported model, and predictors of it."""

import zlib  # noqa: F401  On 2.6 it segfaults if it is imported after Paddle.

import numpy
import paddle

IMAGE = numpy.linspace(-1, 1, 64, dtype="float32").reshape(1, 4, 4, 4)
PROGRAM_SUFFIX = ".pdmodel" if paddle.__version__.startswith("2") else ".json"


def convnet():
    nn = paddle.nn
    # A batch norm as it is made changes nothing, so a wrong fusion of it would not show.
    scale = nn.initializer.Constant(2)
    blocks = [
        nn.Sequential(
            nn.Conv2D(4, 4, 3, padding=1, bias_attr=bias),
            nn.BatchNorm2D(4, weight_attr=scale),
            nn.ReLU(),
        )
        for bias in (None, False, False)
    ]
    return nn.Sequential(*blocks)


def export(path, net=None):
    net = net or convnet()
    net.eval()
    paddle.jit.save(net, str(path), [paddle.static.InputSpec([-1, *IMAGE.shape[1:]], "float32")])
    return str(path)


def config_of(path):
    return paddle.inference.Config(f"{path}{PROGRAM_SUFFIX}", f"{path}.pdiparams")


def predict(predictor, batch=IMAGE):
    predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(batch)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def start(config):
    return predict(paddle.inference.create_predictor(config))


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
