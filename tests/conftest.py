"""Selects the tests that the installed Paddle can run."""

import os

import pytest

from support import PADDLE_RELEASE, is_release


def pytest_configure():
    expected = os.environ.get("EXPECT_PADDLE")
    if PADDLE_RELEASE is None:
        raise pytest.UsageError("the tests need Paddle: pip install '.[cpu,test]'")
    if expected and not is_release(expected):
        raise pytest.UsageError(f"expected Paddle {expected}, found {PADDLE_RELEASE}")


def pytest_collection_modifyitems(config, items):
    """A test of another release is deselected, not skipped: nox runs it with that release."""

    def applies(item):
        markers = item.iter_markers("paddle")
        return all(not marker.args or is_release(*marker.args) for marker in markers)

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)
