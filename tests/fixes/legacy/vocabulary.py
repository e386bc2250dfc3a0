"""One way to write a model for Paddle 1.7 and 2.4 to 2.6."""

import importlib

import paddle

from support import is_release

FLUID = is_release("1")
HAS_BASE = is_release("2.6")
# Mixed precision, the transpilers and the clipping classes left `paddle.fluid` in 2.5.
MOSTLY_FLUID = is_release("1", "2.4")
base = importlib.import_module("paddle.base" if HAS_BASE else "paddle.fluid")
collective = importlib.import_module(
    f"paddle.{'fluid' if MOSTLY_FLUID else 'distributed'}.transpiler.collective"
)
static = base if FLUID else paddle.static
ops = base.layers if FLUID else paddle
nn = base.layers if FLUID else static.nn
amp = base.contrib.mixed_precision if MOSTLY_FLUID else static.amp
BATCH, WIDTH, WORDS = 2, 4, 6


def features():
    return static.data("features", [BATCH, WIDTH])


def dense(x, **attributes):
    return nn.fc(x, WIDTH, 1, base.ParamAttr(**attributes))


def embedded(x, sparse):
    ids = ops.cast(ops.ones([BATCH], "float32"), "int64")
    return x + (base if FLUID else nn).embedding(ids, [WORDS, WIDTH], is_sparse=sparse)


def branch(x):
    return nn.cond(ops.mean(x) > 0, lambda: dense(x), lambda: x * x)


def loop(x):
    start, end = (ops.cast(ops.zeros([1], "float32") + value, "int64") for value in (0, 2))
    return nn.while_loop(lambda i, _: i < end, lambda i, y: [i + 1, ops.tanh(y) + x], [start, x])[1]


def overwritten(x):
    """Writes a variable twice, so that its gradient is summed, used, and summed again."""
    y = ops.tanh(x)
    ops.assign(y * y + y, y)
    return y + ops.sin(y)


def stopped(x):
    gate = ops.tanh(x)
    gate.stop_gradient = True
    return x * gate


def attention(x):
    weights = ops.matmul(dense(x), dense(x), transpose_y=True)
    weights = (ops if FLUID else paddle.nn.functional).softmax(weights)
    return nn.layer_norm(x + ops.matmul(weights, dense(x)))


def reshaped(x):
    return ops.reshape(ops.tanh(x), [BATCH, WIDTH], **({"inplace": True} if FLUID else {}))


LAYERS = {
    "attention": attention,
    "batch norm": nn.batch_norm,
    "branch": branch,
    "dense": dense,
    "embedding": lambda x: embedded(x, sparse=False),
    "frozen": lambda x: dense(x, trainable=False),
    "loop": loop,
    "overwritten": overwritten,
    "reshaped": reshaped,
    "residual": lambda x: x + ops.tanh(x) * x,
    "shared": lambda x: dense(x, name="shared"),
    "sparse": lambda x: embedded(x, sparse=True),
    "stopped": stopped,
    "unused": lambda x: [dense(x), x][1],
}


def loss_of(layers, hidden):
    hidden = dense(hidden)
    for layer in layers:
        hidden = LAYERS[layer](hidden)
    return ops.mean(hidden * hidden)


def optimizer(kind, clip=None):
    """`clip` is "Value", "Norm" or "GlobalNorm"."""
    options = {"momentum": 0.9} if kind == "Momentum" else {}
    if FLUID:
        if clip:
            base.clip.set_gradient_clip(getattr(base.clip, f"GradientClipBy{clip}")(0.5))
        return getattr(base.optimizer, kind.replace("AdamW", "Adam"))(0.05, **options)
    grad_clip = clip and getattr(paddle.nn, f"ClipGradBy{clip}")(0.5)
    return getattr(paddle.optimizer, kind)(0.05, grad_clip=grad_clip, **options)


def with_amp(inner, level):
    if MOSTLY_FLUID:
        return amp.decorate(inner, **({} if FLUID else {"use_pure_fp16": level == "O2"}))
    return amp.decorate(inner, level=level)


def add_allreduce():
    """Only rewrites the default programs: nothing connects."""
    ends = ["127.0.0.1:1", "127.0.0.1:2"]
    collective.GradAllReduce().transpile(None, None, 1, ends, ends[1], wait_port=False)
