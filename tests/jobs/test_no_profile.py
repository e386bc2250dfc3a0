"""Under `--no-profile` the command becomes the job, and leaves no trace but the fixes."""

import json
import signal
import sys

import pytest

PRODUCTION = "--fix", "--no-profile"

FIXED_JOB = """
import json
from paddle_compile_hooks.accelerate import fixes
build(3)
children = open(f"/proc/self/task/{os.getpid()}/children").read().split()
print(json.dumps([os.getpid(), os.getppid(), children, fixes.applied()]))
"""


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


@pytest.mark.paddle
def test_the_job_has_the_pid_that_was_started_and_no_file_is_written(jobs):
    script = jobs.script(FIXED_JOB)
    jobs.environment.update(HOME=str(jobs.folder), TMPDIR=str(jobs.folder))
    bare = jobs.python(script)
    before = files_in(jobs.folder)

    process = jobs.start_tool(*PRODUCTION, script)
    done = jobs.finish(process)

    pid, parent, children, applied = json.loads(done.stdout)
    _, bare_parent, paddles_children, _ = json.loads(bare.stdout)
    assert (pid, parent, len(children)) == (process.pid, bare_parent, len(paddles_children))
    assert "import-collection" in applied and len(applied) > 5
    assert files_in(jobs.folder) == before
    assert "paddle-compile-prof" not in done.stderr


@pytest.mark.paddle
def test_it_reaches_a_python_that_a_shell_script_starts(jobs):
    (jobs.folder / "run.sh").write_text(f"{sys.executable} {jobs.script(FIXED_JOB)}; exit 7")

    done = jobs.tool(*PRODUCTION, "--skip-fix", "import-collection", "bash", "run.sh")

    applied = json.loads(done.stdout)[-1]
    assert done.returncode == 7
    assert applied and "import-collection" not in applied


@pytest.mark.paddle("2.6", "3")
def test_verifying_says_its_outcome(jobs):
    script = (
        "x = build(3); static.Executor(CPU).run(feed={'x': numpy.ones(1, 'f')}, fetch_list=[x])"
    )

    done = jobs.tool(*PRODUCTION, "--verify", jobs.script(f"import numpy; {script}"))

    assert "checked dependency-pairs: 0 of" in done.stderr


@pytest.mark.paddle
def test_a_script_may_still_profile_itself(jobs):
    script = jobs.script("import profiler\nwith profiler.profile('out', quiet=True): build(3)")

    assert jobs.tool(*PRODUCTION, script).returncode == 0
    assert jobs.report()["ops"]["total"] >= 3


@pytest.mark.paddle("2.6", "3")
@pytest.mark.parametrize("asked", [("--fix",), ("--cache", "kept")], ids=["fix", "cache"])
def test_it_loads_no_recorder_and_patches_only_what_was_asked_for(jobs, asked):
    script = """
        import json, sys, traceback, paddle
        ours = [name for name in sys.modules if name.startswith("paddle_compile_hooks.")]
        home = traceback.extract_stack.__code__.co_filename
        print(json.dumps([ours, home == traceback.__file__]))
    """
    done = jobs.tool(*asked, "--no-profile", jobs.script(script, prelude=False))
    loaded, has_pythons_stack = json.loads(done.stdout)

    def any_of(part):
        return any(name.startswith(f"paddle_compile_hooks.{part}") for name in loaded)

    assert not any_of("record") and not any_of("shared.records")
    assert any_of("accelerate.cache") == has_pythons_stack == ("--cache" in asked)
    assert any_of("accelerate.fixes.") == ("--fix" in asked)


def test_a_python_that_never_imports_paddle_is_left_with_no_patch(jobs):
    script = """
        import gc, importlib.machinery, os, sys, traceback, json.tool, email.parser
        modules = gc, importlib._bootstrap, os, sys, traceback
        owners = *modules, importlib.machinery.SourceFileLoader
        homes = {getattr(each, "__module__", "") for o in owners for each in vars(o).values()}
        print([home for home in homes if "paddle" in str(home)], gc.get_threshold(), gc.callbacks)
    """
    script = jobs.script(script, prelude=False)
    done = jobs.tool(*PRODUCTION, "--cache", "kept", sys.executable, script)

    assert done.stdout == jobs.python(script).stdout != ""


def test_a_signal_ends_the_job_as_it_ends_a_bare_one(jobs):
    script = jobs.script("import sys; print('up', flush=True); sys.stdin.read()", prelude=False)
    process = jobs.start_tool(*PRODUCTION, script)
    jobs.wait_for(process.stdout, "up")

    process.terminate()

    assert process.wait() == -signal.SIGTERM


def test_a_program_inherits_the_signals_that_it_would_from_a_shell(jobs):
    command = "grep", "-E", "SigIgn|SigBlk", "/proc/self/status"

    assert jobs.tool(*PRODUCTION, *command).stdout == jobs.finish(jobs.start(*command)).stdout != ""


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--no-profile", "nothing to do without --fix"),
        ("--fix --no-profile -o out", "--output needs a profile"),
        ("--fix --no-profile --stop-after build", "--stop-after needs a profile"),
        ("--fix --no-profile --skip-fix none", "there is no fix named 'none'"),
    ],
)
def test_options_that_make_no_sense_are_refused_before_the_job_runs(jobs, options, said):
    done = jobs.tool(*options.split(), jobs.script("print('ran')", prelude=False))

    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
