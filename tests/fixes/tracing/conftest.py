"""These modules use `to_static` as they are imported, and some use SOT or PIR."""

import zlib  # noqa: F401  (Paddle 2.6 breaks it unless it is imported first.)

import pytest

from support import is_release

pytest.register_assert_rewrite("fixes.tracing.traces")

collect_ignore_glob = []
if is_release("1"):
    collect_ignore_glob.append("test_*.py")
if not is_release("2.6", "3"):
    collect_ignore_glob += ["test_sot.py", "test_frame_collection.py"]
if not is_release("3"):
    collect_ignore_glob += ["test_pir_*.py", "test_layer_inference.py"]
