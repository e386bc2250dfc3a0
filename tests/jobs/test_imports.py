"""Watching for Paddle costs a bounded amount of memory, whatever the job imports."""

import sys

import pytest

from paddle_compile_hooks.patching.import_callbacks import ImportWatcher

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


def test_a_costly_import_outlasts_many_cheap_ones():
    watcher = ImportWatcher()
    watcher.packages.append(("costly", 0, 10**9))
    for number in range(5000):
        watcher._note_package(f"missing_{number}")

    names = [name for name, _, _ in watcher.packages]
    assert (names[0], names[-1]) == ("costly", "missing_4999") and len(names) < 5000
