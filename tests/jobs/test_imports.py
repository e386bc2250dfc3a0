"""The timing of imports in real jobs: nothing is lost, and it takes a bounded amount of memory."""

import os
import sys
import textwrap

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


@pytest.fixture
def install(jobs):
    """Writes a module where the job takes it for an installed one."""
    folder = jobs.folder / "env" / "site-packages"
    folder.mkdir(parents=True)
    jobs.environment["PYTHONPATH"] += os.pathsep + str(folder)
    return lambda name, source: (folder / f"{name}.py").write_text(textwrap.dedent(source))


def parts_of(report):
    return {part["name"]: part["seconds"] for part in report["startup"]["parts"]}


def test_a_package_that_builds_as_it_is_imported(jobs, install):
    source = """
        import time
        from static_graph import ops, static
        x, start = static.data("x", [1]), time.monotonic()
        for _ in range(3000):
            x = ops.tanh(x)
        print(time.monotonic() - start)
    """
    install("model", source)

    building = float(jobs.profile(jobs.script("import model")).stdout)

    assert jobs.report()["compile_seconds"] > building / 2


@pytest.mark.parametrize(("modules", "seconds"), [(1300, 0.002), (2000, 0.0003)])
def test_imports_past_the_limit_or_too_short_to_name_are_still_imports(
    jobs, install, modules, seconds
):
    for number in range(modules):
        install(f"small_{number}", f"import time; time.sleep({seconds})")
    script = f"""
        import time
        start = time.monotonic()
        for number in range({modules}):
            __import__("small_%d" % number)
        print(time.monotonic() - start)
        import zlib, paddle
    """
    spent = float(jobs.profile(jobs.script(script, prelude=False)).stdout)

    report = jobs.report()
    parts = parts_of(report)
    assert parts.get("the script, before Paddle", 0) < spent / 10
    assert parts["import others"] > spent / 2
    if seconds >= 0.002:
        assert "after the first 1,000 imports, only long ones are named" in report["notes"]


def test_a_kill_during_an_import_keeps_it_and_the_users_line(jobs, install):
    install("toolkit", "import heavy\nimport paddlex")
    install("heavy", "import time\nwhile time.process_time() < 1.5: pass")
    source = """
        import glob, os, time
        def is_written():
            return any('"toolkit"' in open(path).read() for path in glob.glob("out/*/*/job.jsonl"))
        deadline = time.monotonic() + 10
        while not is_written() and time.monotonic() < deadline:
            pass
        os.kill(os.getpid(), 9)
    """
    install("paddlex", source)

    jobs.profile(jobs.script("import toolkit", prelude=False))

    report = jobs.report()
    rows, finding = {row["package"]: row for row in report["imports"]}, report["findings"][0]
    assert finding["title"] == "Importing toolkit takes long"
    assert finding["user_site"] == {"file": "job.py", "line": 1, "function": "<module>"}
    assert rows["heavy"]["imported_by"] == "toolkit"
    assert rows["toolkit"]["seconds"] == pytest.approx(finding["seconds"])
    assert parts_of(report)["import toolkit"] == pytest.approx(finding["seconds"])
    assert "paddle_compile_hooks" not in str(rows)
