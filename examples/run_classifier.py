"""Trains a narrow BERT sentence-pair classifier for a few steps, on made-up data.

It is an ordinary static-graph script, and it is slow to reach its first step. To see why:

    paddle-compile-prof examples/run_classifier.py

With `--layers 24` it has as many parameters as BERT-large. The time to build a graph depends on
how many ops and parameters there are, not on how wide they are.
"""

from __future__ import annotations

import argparse
import time
from typing import Any

import numpy as np

from static_graph import (
    CPU,
    MAJOR,
    Tensor,
    clipped_adam,
    constant,
    cross_entropy,
    dense,
    dropout,
    embedding,
    functional,
    layer_norm,
    ops,
    seed,
    static,
)

# Deep enough for each generation of Paddle to stall for several seconds.
DEFAULT_LAYERS = {1: 6, 2: 16}.get(MAJOR, 12)

VOCABULARY, SEGMENTS, CLASSES = 100, 2, 3
BATCH, TOKENS, WIDTH, HEADS = 8, 16, 32, 4
LEARNING_RATE, WEIGHT_DECAY, CLIP_NORM, DROPOUT = 3e-4, 0.01, 1.0, 0.1
SEED = 1


def embed() -> Tensor:
    words, positions, segments = (
        static.data(name, [BATCH, TOKENS], "int64") for name in ("words", "positions", "segments")
    )
    hidden = embedding(words, VOCABULARY, WIDTH)
    hidden = hidden + embedding(positions, TOKENS, WIDTH)
    hidden = hidden + embedding(segments, SEGMENTS, WIDTH)
    return dropout(layer_norm(hidden), DROPOUT)


def split_heads(x: Tensor) -> Tensor:
    return ops.transpose(ops.reshape(x, [BATCH, TOKENS, HEADS, WIDTH // HEADS]), [0, 2, 1, 3])


def join_heads(x: Tensor) -> Tensor:
    return ops.reshape(ops.transpose(x, [0, 2, 1, 3]), [BATCH, TOKENS, WIDTH])


def attention(hidden: Tensor) -> Tensor:
    query = split_heads(dense(hidden, WIDTH))
    key = split_heads(dense(hidden, WIDTH))
    value = split_heads(dense(hidden, WIDTH))
    scores = ops.scale(ops.matmul(query, key, transpose_y=True), (WIDTH // HEADS) ** -0.5)
    weights = dropout(functional.softmax(scores), DROPOUT)
    return dense(join_heads(ops.matmul(weights, value)), WIDTH)


def feed_forward(hidden: Tensor) -> Tensor:
    return dense(functional.gelu(dense(hidden, 4 * WIDTH)), WIDTH)


def encoder_layer(hidden: Tensor) -> Tensor:
    with static.name_scope("attention"):
        hidden = layer_norm(hidden + dropout(attention(hidden), DROPOUT))
    with static.name_scope("feed_forward"):
        return layer_norm(hidden + dropout(feed_forward(hidden), DROPOUT))


def classify(hidden: Tensor) -> Tensor:
    first_token = ops.slice(hidden, axes=[1], starts=[0], ends=[1])
    pooled = ops.tanh(dense(ops.reshape(first_token, [BATCH, WIDTH]), WIDTH))
    return dense(dropout(pooled, DROPOUT), CLASSES)


def build_loss(layers: int) -> Tensor:
    with static.name_scope("embeddings"):
        hidden = embed()
    for index in range(layers):
        with static.name_scope(f"layer_{index}"):
            hidden = encoder_layer(hidden)
    with static.name_scope("classifier"):
        return cross_entropy(classify(hidden), static.data("labels", [BATCH, 1], "int64"))


def optimize(loss: Tensor) -> None:
    optimizer = clipped_adam(LEARNING_RATE, CLIP_NORM)
    _, parameters_and_gradients = optimizer.minimize(loss)
    with static.name_scope("weight_decay"):
        decay = constant(LEARNING_RATE * WEIGHT_DECAY)
        for parameter, _ in parameters_and_gradients:
            ops.assign(parameter - parameter * decay, output=parameter)


def made_up_batch() -> dict[str, Any]:
    random = np.random.RandomState(SEED)
    positions = np.tile(np.arange(TOKENS, dtype="int64"), (BATCH, 1))
    return {
        "words": random.randint(VOCABULARY, size=(BATCH, TOKENS), dtype="int64"),
        "positions": positions,
        "segments": positions * SEGMENTS // TOKENS,
        "labels": random.randint(CLASSES, size=(BATCH, 1), dtype="int64"),
    }


def train(loss: Tensor, steps: int) -> None:
    executor = static.Executor(CPU)
    executor.run(static.default_startup_program())
    batch = made_up_batch()
    for step in range(1, steps + 1):
        (value,) = executor.run(feed=batch, fetch_list=[loss], use_program_cache=True)
        print(f"step {step}: loss {value.item():.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--layers", type=int, default=DEFAULT_LAYERS, help="encoder layers")
    parser.add_argument("--steps", type=int, default=5, help="training steps")
    args = parser.parse_args()

    print(f"building a {args.layers}-layer BERT", flush=True)
    start = time.perf_counter()
    seed(SEED)
    loss = build_loss(args.layers)
    optimize(loss)
    block = static.default_main_program().global_block()
    size = f"{len(block.all_parameters())} parameters and {len(block.ops)} ops"
    print(f"built {size} in {time.perf_counter() - start:.1f} s", flush=True)
    train(loss, args.steps)


if __name__ == "__main__":
    main()
