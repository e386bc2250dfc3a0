"""These modules use Paddle 1 or 2 as they are imported."""

import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)

import pytest

from support import is_release

pytest.register_assert_rewrite("fixes.legacy.twins")

collect_ignore_glob = [] if is_release("1", "2") else ["test_*.py"]
collect_ignore = [] if is_release("2.6") else ["test_to_static.py"]
