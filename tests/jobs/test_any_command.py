"""Whatever starts the job, each Python process that builds a graph is in the report."""

import json
import shutil
import subprocess
import sys
import sysconfig

import pytest

from profiler.capture import process_folders

pytestmark = pytest.mark.paddle("3.3")

RUN_SH = f"""#!/bin/sh
set -e
{sys.executable} -c 'import sys; print([m for m in sys.modules if "hooks.session" in m])'
export PYTHONPATH=$OWN_PATH  # as a suite's script may, and ours is lost
{sys.executable} job.py "$@"
"""


def executable(jobs, name, text):
    (jobs.folder / name).write_text(text)
    (jobs.folder / name).chmod(0o755)


@pytest.fixture
def suite(jobs):
    jobs.script("build(int(sys.argv[1]))")
    executable(jobs, "run.sh", RUN_SH)
    (jobs.folder / "bin").mkdir()
    executable(jobs, "bin/trainer", f"#!{sys.executable}\n{(jobs.folder / 'job.py').read_text()}")
    path = f"{jobs.folder / 'bin'}:{sysconfig.get_path('scripts')}:{jobs.environment['PATH']}"
    jobs.environment.update(PATH=path, OWN_PATH=jobs.environment["PYTHONPATH"])
    return jobs


@pytest.mark.parametrize("command", ["python job.py", "bash run.sh", "./run.sh", "trainer"])
def test_a_command_gives_the_ops_of_the_script(suite, command):
    done = suite.profile("--fix", *command.split(), 20)

    report = suite.report()
    assert (done.returncode, done.stdout) == (0, "[]\n" * command.endswith(".sh"))
    assert report["ops"]["total"] == 21 and report["fixes_applied"]
    assert len(process_folders(suite.out)) == 1


def test_scale_takes_a_command(suite):
    done = suite.tool("scale", "--sizes", "2,4,8", "--rounds", 1, "-o", "out", "./run.sh", "{n}")

    assert done.returncode == 0, done.stderr
    assert [run["ops"] for run in json.loads((suite.out / "scale.json").read_text())["runs"]] == [
        3,
        5,
        9,
    ]


def test_a_python_that_has_paddle_and_nothing_of_ours(jobs):
    other, ours = jobs.folder / "other", sysconfig.get_path("purelib")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", other], check=True)
    paddle = subprocess.check_output(
        [sys.executable, "-c", "import importlib.util as u; print(u.find_spec('paddle').origin)"],
        text=True,
    ).rpartition("/paddle/")[0]
    # Added by the script, the folder's `.pth` files and our package come too late to help.
    script = jobs.script(
        f"import sys; sys.path += [{paddle!r}, {ours!r}]\n"
        "import paddle; paddle.enable_static(); paddle.static.data('x', [1]).tanh()",
        prelude=False,
    )
    jobs.profile(other / "bin" / "python", script)

    assert (jobs.report()["ops"]["total"], jobs.report()["sampler"]) == (2, "py-spy")


@pytest.mark.parametrize(("options", "status"), [((), 0), (("--fail-on", "slow"), 3)])
def test_a_command_in_which_nothing_is_profiled_is_not_healthy(jobs, options, status):
    done = jobs.tool(*options, shutil.which("echo"), "ran")

    assert (done.returncode, done.stdout) == (status, "ran\n")
    assert "nothing was profiled" in done.stderr and "Nothing to fix" not in done.stderr


def test_a_shell_script_that_is_not_executable(jobs):
    (jobs.folder / "run.sh").write_text(RUN_SH)
    done = jobs.tool("./run.sh")

    assert done.returncode == 2 and "try `bash ./run.sh`" in done.stderr
