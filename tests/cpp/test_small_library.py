"""The layer on libraries and disks that are not as it expects. These tests need no Paddle."""

import json
import re
import subprocess
import textwrap
from pathlib import Path

import pytest

from paddle_compile_hooks.runtime.cpp import library
from profiler import capture
from profiler.sidecar.follower import Follower

SOURCE = Path(__file__).with_name("small.cpp")


@pytest.fixture
def run(jobs):
    """Gives what a job has shown, and its capture."""

    def run(source, *link):
        build = ["c++", "-shared", "-fPIC", *link, SOURCE, "-o", jobs.folder / "small.so"]
        subprocess.run(build, check=True)
        source = "from cpp.small_job import *" + textwrap.dedent(source)
        done = jobs.python(jobs.script(source, prelude=False))
        assert done.returncode == 0, done.stderr
        run.stderr = done.stderr
        return json.loads(done.stdout), capture.read(jobs.out)[0]

    return run


def test_an_overload_of_unknown_signature_is_left_alone_and_noted(run):
    shown, process = run("""
        with timed():
            point = small.scale_point(c_double(2), c_double(2.5))
            show(small.scale_integer(4), small.scale_double(c_double(1.5)), point)
        """)

    assert shown == [8, 3.0, 5.0]
    assert [span.label for span in process.spans] == ["Scale"]
    (note,) = process.notes
    assert "small::Scale(double)" in note and "small::Scale(Point)" in note


@pytest.mark.parametrize("tags", ["--disable-new-dtags", "--enable-new-dtags"])
def test_slots_on_a_read_only_page_are_redirected_and_the_page_stays_read_only(run, tags):
    source = """
        before = protections()
        with timed():
            doubled, during = small.scale_integer(4), protections()
        show(doubled, small.scale_integer(5), before == during == protections())
        """
    shown, process = run(source, f"-Wl,-z,now,-z,relro,{tags}")

    assert shown == [8, 10, True]
    assert [span.label for span in process.spans] == ["Scale"]


def test_a_name_that_cannot_be_read_is_not_read(run):
    shown, process = run("""
        with timed():
            named = [small.run_pass(name) for name in (b"short", b"longer_than_the_object")]
            show(*named, *map(small.run_pass_of_another_layout, (0, 10)), small.run_pass(b""))
        """)

    assert shown == [7] * 5
    assert [span.label for span in process.spans] == [
        *("short", "longer_than_the_object"),
        *["a pass of unknown name"] * 3,
    ]


@pytest.mark.parametrize("has_parent", [True, False])
def test_a_failed_write_is_said_and_the_open_stage_ends_there(run, jobs, has_parent):
    _, process = run(f"""
        path = os.path.join(FOLDER, records.CPP_FILE)

        def fill_the_disk():
            os.rename(path, "kept")
            os.symlink("/dev/full", path)

        with timed():
            parent = {has_parent} and recorder.begin("executor", "run", records.Detail())
            around(fill_the_disk)
            os.replace("kept", path)
            recorder.finish(recorder.begin("executor", "later", records.Detail()), records.Detail())
            small.scale_integer(1)
            parent and recorder.finish(parent, records.Detail())
        show()
        """)

    *_, stage, later = process.spans
    assert (stage.label, stage.finished) == ("Around", True)
    assert stage.start < stage.end < later.start
    assert "No space left on device" in process.notes[-1]
    assert run.stderr.count(process.notes[-1]) == 1
    (folder,) = capture.process_folders(jobs.out)
    follower = Follower(folder)
    follower.catch_up()
    assert follower.stage is None


def test_the_library_exports_only_what_python_uses():
    listed = subprocess.check_output(["nm", "--dynamic", "--defined-only", library.FILE], text=True)

    names = [line.split()[-1] for line in listed.splitlines()]
    ours = r"(cache|slots|timing|fixed|fixes|paddle)_\w+|\w+_(probe|comparisons)"
    assert "timing_write_to" in names
    assert [name for name in names if not re.fullmatch(ours, name)] == []
