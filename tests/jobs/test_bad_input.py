import sys

import pytest

from profiler.cli import job


def assert_refused(done, cause):
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "name a script"),
        (("missing.py",), "there is no script missing.py"),
        (("--only-fix", "magic", "job.py"), "no fix named 'magic'"),
        (("--gpu-arch", "volta", "job.py"), "a number such as 7.0"),
        (("--native", "--sampler", "pyinstrument", "job.py"), "need the py-spy sampler"),
        (("--fail-on", "everything", "job.py"), "not 'everything'"),
        (("-o", "job.py", "job.py"), "it is a file"),
        (("-o", "job.py/out", "job.py"), "cannot write to"),
        (("-o", ".", "job.py"), "holds other files"),
        (("report", "nowhere"), "no such folder"),
        (("report", "."), "holds no capture"),
        (("attach", "99999999"), "there is no process"),
    ],
)
def test_one_clear_line_and_nothing_touched(jobs, arguments, cause):
    jobs.script("print('ran')", prelude=False)

    assert_refused(jobs.tool(*arguments), cause)
    assert [path.name for path in jobs.folder.iterdir()] == ["job.py"]


def test_attaching_to_what_is_not_python(jobs):
    other = jobs.start("sleep", "infinity")

    done = jobs.tool("attach", other.pid)

    assert done.returncode == 2 and "is it Python?" in done.stderr
    assert other.poll() is None and not list(jobs.folder.iterdir())


def test_no_paddle(monkeypatch):
    monkeypatch.setattr("sys.path", [])
    monkeypatch.delitem(sys.modules, "paddle", raising=False)

    with pytest.raises(job.ProfilerError, match="Paddle is not installed"):
        job.command_of([__file__], is_module=False)


def test_a_script_without_paddle_leaves_no_folder(jobs):
    done = jobs.tool(jobs.script("print('ran')", prelude=False))

    assert (done.returncode, done.stdout) == (0, "ran\n")
    assert "did not import Paddle" in done.stderr
    assert [path.name for path in jobs.folder.iterdir()] == ["job.py"]
