"""These modules use Paddle 2.6 or later as they are imported."""

import zlib  # noqa: F401  On 2.6 it segfaults if it is imported after Paddle.

import pytest

from jobs.conftest import jobs  # noqa: F401
from support import is_release

collect_ignore_glob = [] if is_release("2.6", "3") else ["test_*.py"]


@pytest.fixture
def model(tmp_path):
    from cache import zoo

    return zoo.export("convnet", tmp_path / "model")


@pytest.fixture
def cache(tmp_path):
    """A cache that is on, in this process."""
    from cache.trial import cached

    with cached(tmp_path / "cache") as cache:
        yield cache
