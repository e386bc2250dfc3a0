"""One launch that predicts with each model. Usage: launch.py CACHE|- SETTINGS PROGRAM...

Its last line has, for each model, a digest of all that it answered, and what the cache did.
"""

import contextlib
import hashlib
import json
import os
import sys
import zlib  # noqa: F401  On 2.6 it segfaults if it is imported after Paddle.

import paddle

from cache.trial import cached
from cpp import served
from fixes.cpp import random_convnets


def answers(program, settings):
    config = paddle.inference.Config(program, os.path.splitext(program)[0] + ".pdiparams")
    served.SETTINGS[settings](config)
    predictor = paddle.inference.create_predictor(config)
    names = predictor.get_input_names(), predictor.get_output_names()
    seen = [names, random_convnets.bits_of(predictor), config.summary()]
    with contextlib.suppress(RuntimeError):  # Paddle cannot clone every translated predictor
        seen.append(random_convnets.bits_of(predictor.clone()))
    return hashlib.sha1(repr(seen).encode()).hexdigest()


folder, settings, *programs = sys.argv[1:]
with contextlib.nullcontext() if folder == "-" else cached(folder) as cache:
    rows = [(answers(program, settings), cache and cache.outcome) for program in programs]
print("\n" + json.dumps(rows))
