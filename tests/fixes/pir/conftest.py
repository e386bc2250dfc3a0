"""These modules use Paddle 3 as they are imported."""

import pytest

from support import is_release

pytest.register_assert_rewrite("fixes.pir.comparing")

collect_ignore_glob = [] if is_release("3") else ["test_*.py"]
