"""Turns the cache on whether or not it is verified here: these tests are what verifies it."""

import contextlib
from pathlib import Path
from unittest import mock

import paddle
import pytest

from cpp import served
from paddle_compile_hooks.accelerate import installing, verification
from paddle_compile_hooks.accelerate.cache import last, predictors
from paddle_compile_hooks.runtime.hooks import Hooks
from paddle_compile_hooks.runtime.import_callbacks import ImportWatcher
from paddle_compile_hooks.shared import capabilities
from paddle_compile_hooks.shared.options import Choice

FIRST = "miss: there was no entry of this model"

# For the tests that go through the command.
is_verified = pytest.mark.skipif(
    not verification.has_cache_at(capabilities.imported().commit), reason="not verified here"
)


class Cache:
    def __init__(self, folder):
        self.folder = Path(folder)

    def start(self, path, settings=lambda config: None):
        """Makes a predictor. Returns the bits of a prediction, and what the cache did."""
        config = served.config_of(path)
        settings(config)
        return served.start(config).tobytes(), self.outcome

    @property
    def outcome(self):
        return last.outcome

    def entries(self):
        """Every file in the folder, but those that say why a model was not stored."""
        return sorted(path for path in self.folder.glob("*") if ".refusal." not in path.name)


def said(capfd):
    lines = capfd.readouterr().err.splitlines()
    return [line for line in lines if line.startswith("paddle-compile-prof")]


def as_if_verified():
    return mock.patch.object(verification, "has_cache_at", lambda commit: True)


@contextlib.contextmanager
def cached(folder, **choice):
    paddle.disable_static(paddle.CPUPlace())
    with as_if_verified(), contextlib.closing(Hooks(ImportWatcher(), print)) as hooks:
        installing.install(Choice(cache=str(folder), **choice), hooks)
        yield Cache(folder)


def bare(path):
    """The bits of a prediction by Paddle's own predictor."""
    with mock.patch.object(predictors, "current", None):
        return served.start(served.config_of(path)).tobytes()
