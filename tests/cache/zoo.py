"""Small models of the kinds that people serve. Each takes images of four channels."""

import random

import numpy
import paddle
from paddle import nn
from paddle.nn import functional

from fixes.cpp.random_convnets import CHANNELS, Convnet, batch_norm
from support import is_release


def block(seed, inputs, outputs, stride=1):
    norm = batch_norm(numpy.random.default_rng(seed), outputs)
    return nn.Sequential(nn.Conv2D(inputs, outputs, 3, stride, 1), norm, nn.Hardswish())


class Detector(nn.Layer):
    """Its outputs' sizes depend on the picture, and so does a branch."""

    def __init__(self, seed):
        super().__init__()
        self.body = block(seed, CHANNELS, 8)
        self.boxes, self.scores = nn.Conv2D(8, 4, 1), nn.Conv2D(8, 1, 1)

    def forward(self, x):
        features = self.body(x)
        corners = self.boxes(features).transpose([0, 2, 3, 1]).reshape([-1, 4]).abs().cumsum(1)
        scores = functional.sigmoid(self.scores(features)).flatten()
        if x[0, 0, 0, 0] > 0:
            scores = scores * paddle.full([1], 3.0).sqrt()
        kept = paddle.nonzero(scores > scores.mean()).flatten()
        boxes = paddle.gather(corners, kept)
        return boxes, paddle.gather(scores, kept), paddle.vision.ops.nms(boxes, 0.5)


class Anchors(nn.Layer):
    """Like Faster R-CNN, it has a cast, and a matrix that is folded."""

    def __init__(self, seed):
        super().__init__()
        self.body, self.cells = block(seed, CHANNELS, 4), self.create_parameter([3, 6])

    def forward(self, x):
        shifts = self.body(x).mean([2, 3]).reshape([-1, 1, 4])
        anchors = self.cells[:, 1:5].reshape([1, 3, 4])
        return (shifts + anchors) * paddle.shape(x)[2].astype("float32")


class Prior(nn.Layer):
    """A convolution of its own weights is folded, and oneDNN leaves the result in its own order."""

    def __init__(self, seed):
        super().__init__()
        self.map, self.blur = self.create_parameter([1, 16, 3, 3]), nn.Conv2D(16, 16, 3, padding=1)

    def forward(self, x):
        return self.blur(self.map) * x.mean()


class Segmenter(nn.Layer):
    def __init__(self, seed):
        super().__init__()
        self.fine, self.coarse = block(seed, CHANNELS, 8), block(seed + 1, 8, 8, stride=2)
        self.up, self.head = nn.Conv2DTranspose(8, 8, 2, 2), nn.Conv2D(18, 3, 1)

    def forward(self, x):
        fine = self.fine(x)
        coarse = self.coarse(fine)
        shuffled = functional.pixel_shuffle(coarse, 2)
        logits = self.head(paddle.concat([fine, shuffled, self.up(coarse)], 1))
        return logits, functional.softmax(logits, 1)


class Transformer(nn.Layer):
    """It decodes in a loop, whose body has weights and constants, and folds an outer one."""

    def __init__(self, seed):
        super().__init__()
        choose = random.Random(seed)
        heads, activation = choose.choice([1, 2, 4]), choose.choice(["relu", "gelu"])
        layer = nn.TransformerEncoderLayer(8, heads, 16, activation=activation)
        self.encoder = nn.TransformerEncoder(layer, choose.randint(1, 2))
        self.patches, self.positions = nn.Linear(CHANNELS, 8), nn.Embedding(8, 8)
        self.step = nn.Linear(8, 8)

    def forward(self, x):
        tokens = self.patches(x.flatten(2).transpose([0, 2, 1]))
        memory = self.encoder(tokens + self.positions(paddle.arange(8)).mean(0))
        state, done = memory.mean(1), paddle.zeros([1], "int32")
        rate = paddle.full([8], 3.0).sqrt()
        while done < paddle.shape(x)[2]:
            state = paddle.tanh(self.step(state) * (rate * paddle.full([8], 2.0).log()))
            done = done + 1
        return memory, state


class Tails(nn.Layer):
    """Its results are denormal, unless the thread that computes them flushes those."""

    def __init__(self, seed):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2D(CHANNELS, 256, 3, padding=1), nn.BatchNorm2D(256))
        self.tiny = nn.Conv2D(256, 256, 3, padding=1, bias_attr=False)
        self.tiny.weight.set_value(self.tiny.weight * 1e-20)

    def forward(self, x):
        return self.tiny(self.body(x * 1e-20))


KINDS = {
    kind.__name__.lower(): kind
    for kind in (Convnet, Detector, Anchors, Prior, Segmenter, Transformer, Tails)
}


def export(kind, path, seed=1):
    paddle.disable_static(paddle.CPUPlace())
    if is_release("2"):
        seed = 3 * seed + 1  # the others have NaNs in a batch norm, which it refuses to fuse
    paddle.seed(seed)
    with paddle.utils.unique_name.guard():
        net = KINDS[kind](seed)
    net.eval()
    paddle.jit.save(net, str(path), [paddle.static.InputSpec([-1, CHANNELS, -1, -1], "float32")])
    return str(path)
