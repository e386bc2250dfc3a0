"""Watching for Paddle costs a bounded amount of memory, whatever the job imports."""

import sys

import pytest

PROBE = """
import importlib, sys
sys.path[:] = []  # so that a search is quick
before = sys.getallocatedblocks()
for number in range(10_000):
    try:
        {attempt}
    except ImportError:
        pass
print(sys.getallocatedblocks() - before)
"""


@pytest.mark.parametrize(
    "attempt", ["__import__(f'missing_{number}')", "import pwd; importlib.reload(pwd)"]
)
def test_endless_imports(jobs, attempt):
    script = jobs.script(PROBE.format(attempt=attempt), prelude=False)

    assert int(jobs.tool(sys.executable, script).stdout) < int(jobs.python(script).stdout) + 10_000
