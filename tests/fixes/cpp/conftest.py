"""These modules use Paddle 2.6 or later as they are imported."""

from jobs.conftest import jobs  # noqa: F401
from support import is_release

collect_ignore_glob = [] if is_release("2.6", "3") else ["test_*.py"]
