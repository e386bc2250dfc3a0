"""Seeded random models whose batch norms a predictor fuses, and so folds, into their weights."""

import random
import tempfile

import numpy
import paddle
from paddle import nn

from cpp import served

CHANNELS = 4
# Denormals, products that become one or overflow, both zeros, infinities, and NaNs of two kinds.
ODD_BITS = [1, 0x807FFFFF, 0x00800000, 0x7F7FFFFF, 0, 1 << 31, 0x7F800000, 0xFF800000]
ODD_BITS += [0x7FC00001, 0x7F800001]
ODD_NUMBERS = numpy.array(ODD_BITS, "uint32").view("float32")


def convolution(choose, channels):
    kind = choose.choice(["plain", "plain", "grouped", "depthwise", "transposed"])
    groups = {"grouped": 2, "depthwise": channels}.get(kind, 1)
    outputs = groups * choose.choice([1, 2] if kind == "depthwise" else [2, 4, 6, 18])
    make = nn.Conv2DTranspose if kind == "transposed" else nn.Conv2D
    kernel = choose.choice([1, 3, (1, 3), 5])
    bias = choose.choice([None, False])
    return make(channels, outputs, kernel, padding="SAME", groups=groups, bias_attr=bias), outputs


def batch_norm(numbers, channels):
    """A fresh one has one factor for all channels, which would hide a wrong index."""
    norm = nn.BatchNorm2D(channels)
    for statistic in norm.weight, norm.bias, norm._mean, norm._variance:
        statistic.set_value(numbers.uniform(0.5, 2, channels).astype("float32"))
    return norm


def sprinkle(numbers, parameter):
    values = parameter.numpy()
    values.flat[numbers.integers(values.size, size=2)] = numbers.choice(ODD_NUMBERS, 2)
    parameter.set_value(values)


class Convnet(nn.Layer):
    """Each block is an output too, so that a NaN in a later one does not hide its numbers."""

    def __init__(self, seed):
        super().__init__()
        choose, numbers = random.Random(seed), numpy.random.default_rng(seed)
        self.blocks, channels = nn.LayerList(), CHANNELS
        for _ in range(choose.randint(3, 6)):
            conv, outputs = convolution(choose, channels)
            for _ in range(choose.choice([1, 2]) if outputs == channels else 1):  # shares weights
                norm = batch_norm(numbers, outputs)
                self.blocks.append(nn.Sequential(conv, norm, choose.choice([nn.ReLU, nn.Tanh])()))
            channels = outputs
        if seed % 3 == 0:
            sprinkle(numbers, conv.weight)
            sprinkle(numbers, norm.weight)

    def forward(self, x):
        outputs = []
        for block in self.blocks:
            x = block(x)
            outputs.append(x)
        return outputs


def export(seed, folder):
    paddle.disable_static(paddle.CPUPlace())
    paddle.seed(seed)
    net, path = Convnet(seed), f"{folder}/{seed}"
    net.eval()
    paddle.jit.save(net, path, [paddle.static.InputSpec([-1, CHANNELS, -1, -1], "float32")])
    return path


def predictions(path):
    return bits_of(paddle.inference.create_predictor(served.config_of(path)))


def bits_of(predictor):
    """Of three predictions, of two shapes: a wrong predictor can be right the first time."""
    bits = []
    for batch in served.IMAGE, -served.IMAGE, numpy.tile(served.IMAGE, (2, 1, 2, 1)):
        served.predict(predictor, batch)
        outputs = map(predictor.get_output_handle, predictor.get_output_names())
        bits.append([output.copy_to_cpu().tobytes() for output in outputs])
    return bits


def run(seed):
    with tempfile.TemporaryDirectory() as folder:
        return predictions(export(seed, folder))
