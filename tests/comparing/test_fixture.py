"""The `compile_check` fixture: its verdicts on made-up runs, and its plumbing for real."""

import dataclasses
import subprocess
import sys
import textwrap
import time

import pytest

from captures import MAIN, Script
from comparing.made_up_runs import clip_seconds, run
from paddle_compile_hooks.record import session
from profiler import checks
from profiler.analysis import analyse
from profiler.errors import ProfilerError
from sampling import CaptureWatcher, on_a_fake_clock

SIZES = (6, 12, 18, 27)


def pytest_on(folder, source):
    (folder / "test_theirs.py").write_text(textwrap.dedent(source))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    assert "1 passed" in done.stdout, done.stdout + done.stderr


def test_a_run_that_does_not_use_it_imports_only_the_plugin(tmp_path):
    pytest_on(
        tmp_path,
        """
        import sys

        def test():
            ours = {name for name in sys.modules if name.startswith(("paddle", "profiler"))}
            plugin = "paddle_compile_hooks.bootstrap.pytest_plugin"
            assert all(plugin.startswith(name) for name in ours) and plugin in ours
        """,
    )


def test_a_project_keeps_its_own_profiler_module(tmp_path):
    (tmp_path / "profiler.py").write_text("THEIRS = True")
    pytest_on(
        tmp_path,
        """
        import pytest

        def build():
            from profiler import THEIRS

        def test(compile_check):
            for _ in range(2):
                with pytest.raises(AssertionError, match="could not be checked: no graph"):
                    compile_check.assert_within(build, seconds=60)
                build()
        """,
    )


def test_a_linear_build_passes():
    assert checks.why_not_linear({n: run(n) for n in SIZES}) is None


def test_growth_fails_without_a_finding():
    failure = checks.why_not_linear({n: run(n, stall=clip_seconds(n)) for n in SIZES})
    assert "append_gradient_clip_ops (paddle/fluid/clip.py:537) grows as n^2" in failure


def test_a_finding_fails_without_growth():
    failure = checks.why_not_linear({n: run(n, stall=1, found=True) for n in SIZES})
    assert "A loop rescans the block" in failure


def test_growth_that_noise_could_explain_is_a_warning():
    with pytest.warns(UserWarning, match="may grow as"):
        stalls = {2: 0.03, 4: 0.05, 6: 0.17}
        assert checks.why_not_linear({n: run(n, stall=s) for n, s in stalls.items()}) is None


def test_a_check_that_cannot_be_made_fails():
    unsampled = {n: run(n) for n in SIZES}
    unsampled[27].slowest.samples = []
    obstacles = {
        "stack samples cover 0.0%": unsampled,
        "no op was built": {n: run(0) for n in SIZES},
        "no more ops": {n: run(9) for n in SIZES},
        "use larger sizes": {1: run(1), 2: run(1), 3: run(2)},
    }
    for reason, runs in obstacles.items():
        assert reason in checks.why_not_linear(runs)


@pytest.mark.parametrize("is_sampled", [True, False])
def test_a_budget_counts_the_waits_of_a_build(is_sampled):
    script = Script()
    for _ in range(5):
        script.op()
        script.sleep(0.2, MAIN)
    process = script.ended()
    profile = analyse([process if is_sampled else dataclasses.replace(process, samples=[])])

    assert (profile.slowest.compile_seconds < 0.1) == is_sampled
    assert "took 1.0 s, over the budget" in checks.why_not_within(profile, 0.9)
    assert checks.why_not_within(profile, 1.1) is None


def test_sizes_must_be_far_enough_apart(compile_check):
    with pytest.raises(ProfilerError, match="at least 3 times"):
        compile_check.assert_linear(print, sizes=[10, 11, 12])


@pytest.mark.paddle("3")
def test_a_real_budget(compile_check):
    from comparing import model

    compile_check.assert_within(lambda: model.build(5), seconds=600)
    with pytest.raises(AssertionError, match=r"over the budget of 50\.0 ms"):
        compile_check.assert_within(lambda: model.build(5, lambda: time.sleep(0.02)), seconds=0.05)


@pytest.mark.paddle("3")
def test_a_real_build_that_waits_longer_for_each_op_as_it_grows(compile_check, monkeypatch):
    from comparing import model

    def quadratic(size):
        model.build(size)
        watcher = session.current and CaptureWatcher()  # the first build is not profiled
        while watcher and not watcher.has_seen(seconds=0.2, probes=0):
            time.sleep(0.05)

    def with_its_waits(*arguments):
        process = profiled(*arguments).slowest.process
        return on_a_fake_clock(process, "quadratic", lambda op: len(process.ops) * 0.001)

    profiled = checks._profiled
    monkeypatch.setattr(checks, "_profiled", with_its_waits)
    with pytest.raises(AssertionError, match=r"superlinear\n.*test_fixture\.py:\d+\) grows as"):
        compile_check.assert_linear(quadratic, sizes=[10, 20, 45])


@pytest.mark.paddle("3")
def test_builds_that_share_a_program_are_refused(compile_check):
    from comparing import model

    guard = model.static.program_guard(model.static.Program())
    with guard, pytest.raises(AssertionError, match="build into a new Program"):
        compile_check.assert_linear(model.chain, sizes=[2, 4, 8])
