"""Networks made from a list of step names. Each step maps a [4, 8] value to another."""

import paddle
from paddle import nn
from paddle.static import nn as control


class Network(nn.Layer):
    def __init__(self, steps):
        super().__init__()
        self.shared = nn.Linear(8, 8)
        self.steps = nn.LayerList(STEPS[name](self.shared) for name in steps)

    def forward(self, x):
        x = self.shared(x)
        for step in self.steps:
            x = step(x)
        return x


class Step(nn.Layer):
    def __init__(self, function, layer):
        super().__init__()
        self.function, self.layer = function, layer

    def forward(self, x):
        return self.function(x, self.layer)


def with_own_layer(function):
    return lambda shared: Step(function, nn.Linear(8, 8))


def frozen(shared):
    return nn.Linear(8, 8, weight_attr=paddle.ParamAttr(trainable=False))


def lookup(x, table):
    return x + table(paddle.arange(4))


def attend(x, encoder):
    return encoder(x.unsqueeze(0)).squeeze(0)


def swap_halves(x, layer):
    return paddle.concat(paddle.split(layer(x), 2, axis=1)[::-1], axis=1)


def dead_end(x, layer):
    paddle.exp(layer(x))
    return x


def branch(x, layer):
    return control.cond(x.sum() > 0, lambda: layer(x), lambda: paddle.tanh(x))


def loop(x, layer):
    def body(count, hidden):
        return paddle.increment(count), paddle.tanh(layer(hidden))

    return control.while_loop(lambda count, _: count < 2, body, [paddle.zeros([1], "int64"), x])[1]


def custom_gradient(x, layer):
    return control.static_pylayer(paddle.tanh, [layer(x)], lambda gradient: gradient * 2)


def late_parameter(x, layer):
    """Parameters go to the block's start, which shifts the ops that a Layer's call labels."""
    return nn.Linear(8, 8)(layer(x))


def late_input(x, layer):
    return layer(x) + paddle.static.data(paddle.utils.unique_name.generate("late"), [4, 8])


PLAIN_STEPS = {
    "dense": lambda shared: nn.Sequential(nn.Linear(8, 8), nn.Tanh()),
    "shared": lambda shared: shared,
    "frozen": frozen,
    "no ops": lambda shared: nn.Identity(),
    "residual": with_own_layer(lambda x, layer: x + layer(x)),
    "detached": with_own_layer(lambda x, layer: x + layer(x).detach()),
    "swap halves": with_own_layer(swap_halves),
    "dead end": with_own_layer(dead_end),
    "encoder": lambda shared: Step(attend, nn.TransformerEncoderLayer(8, 2, 8, dropout=0)),
}
STEPS = {
    **PLAIN_STEPS,
    "sparse": lambda shared: Step(lookup, nn.Embedding(4, 8, sparse=True)),
    "branch": with_own_layer(branch),
    "loop": with_own_layer(loop),
    "custom gradient": with_own_layer(custom_gradient),
    "late parameter": with_own_layer(late_parameter),
    "late input": with_own_layer(late_input),
}
