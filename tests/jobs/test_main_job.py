import os
import re
import sys

import pytest

from profiler.reports import OUTPUTS
from support import ROOT, faults_in, is_release

pytestmark = pytest.mark.paddle
EXAMPLE = ROOT / "examples" / "run_classifier.py"
STEPS = """
import numpy
out, executor = build(), static.Executor(CPU)
for step in range({steps}):
    print("before", step, flush=True)
    executor.run(feed={{"x": numpy.ones(1, "f4")}}, fetch_list=[out], use_program_cache=True)
    time.sleep({pause})
"""


def losses(done):
    return re.findall(r"loss \S+", done.stdout)


@pytest.mark.paddle("1.7")
def test_the_founding_stall_is_named(jobs):
    done = jobs.profile("--fail-on", "superlinear", EXAMPLE, "--layers", 4, "--steps", 1)

    report = jobs.report()
    first = report["findings"][0]
    assert done.returncode == 3
    assert (first["kind"], first["rule"], first["fix"]) == (
        "superlinear",
        "clip-rescan",
        "clip-rescan",
    )
    assert first["culprit"] == {
        "file": "paddle/fluid/clip.py",
        "line": 535,
        "function": "append_gradient_clip_ops",
    }
    assert "minimize" in EXAMPLE.read_text().splitlines()[first["user_site"]["line"] - 1]
    assert first["last_op"].startswith("elementwise_mul")
    # None of the stall is put down to shape inference, as the log would have it.
    in_ops = sum(group["build_seconds"] for group in report["op_types"])
    assert 0 < report["infer_shape_seconds"] < in_ops
    assert report["infer_shape_seconds"] + first["seconds"] < report["compile_seconds"]
    assert "for p, g in param_grads" in done.stderr and "\x1b" not in done.stderr


def test_the_example_trains_to_the_same_losses(jobs):
    arguments = (EXAMPLE, "--layers", 1, "--steps", 3)
    bare, profiled = jobs.python(*arguments), jobs.profile("--fix", *arguments)

    assert losses(profiled) == losses(bare) != []
    assert {path.name for path in jobs.out.iterdir()} >= set(OUTPUTS)
    report = jobs.report()
    assert report["complete"] and report["ops"]["total"] == report["ops"]["timed"] > 300
    assert not faults_in(report["notes"])
    assert report["fixes_applied"] or not is_release("1.7.1", "2.6.2", "3.3.1")


def test_enable_before_the_import_reports_at_exit_in_a_new_folder(jobs):
    script = jobs.script(
        """
        import sys, profiler
        profiler.enable()
        from static_graph import ops, static
        ops.tanh(static.data("x", [1]))
        print([name for name in ("rich", "profiler.analysis.pipeline") if name in sys.modules])
        """,
        prelude=False,
    )
    done = jobs.python(script)

    (folder,) = jobs.folder.glob("compile-prof-*")
    assert (done.returncode, done.stdout) == (0, "[]\n")
    assert "Nothing to fix" in done.stderr and str(folder / "report.html") in done.stderr


@pytest.mark.paddle("1.7", "3.3")
@pytest.mark.parametrize(("point", "ran"), [("build", False), ("first-step", True)])
def test_stop_after(jobs, point, ran):
    done = jobs.profile("--stop-after", point, jobs.script(STEPS.format(steps=3, pause=0)))

    assert (done.returncode, done.stdout) == (0, "before 0\n")
    assert jobs.report()["complete"]
    assert bool(jobs.report()["first_runs"]) == ran


@pytest.mark.paddle("3.3")
def test_findings_come_when_training_is_steady(jobs):
    job = jobs.start_tool("-o", jobs.out, jobs.script(STEPS.format(steps=2000, pause=0.1)))

    assert "compiling is over" in jobs.wait_for(job.stderr, "Reports:")
    assert job.poll() is None
    assert not jobs.report()["complete"]


@pytest.mark.paddle("3.3")
def test_the_notice_names_the_loop_and_the_time_left(jobs):
    job = jobs.start_tool("-o", jobs.out, jobs.script("build(); crawl()"))

    notice = jobs.wait_for(job.stderr, " left").splitlines()[-1]
    assert "no op built" in notice
    assert re.search(
        r"in the loop at job.py:\d+ in crawl; .*last op .*tanh.* of 614, about .* left", notice
    )


@pytest.mark.paddle("1.7", "3.3")  # they come with different releases of rich
def test_on_a_terminal_the_bar_keeps_moving(jobs):
    screen, terminal = os.openpty()
    jobs.environment["TERM"] = "xterm"
    jobs.start_tool("-o", jobs.out, jobs.script("build(); crawl()"), stderr=terminal)
    os.close(terminal)

    positions = set()
    with open(screen, encoding="utf-8") as frames:
        while len(positions) < 3:
            positions.update(re.findall(r"(\d+)/61[34]", jobs.wait_for(frames, "/61")))
    assert min(map(int, positions)) > 0


@pytest.mark.paddle("3.3")
def test_the_notice_speaks_while_c_holds_the_gil(jobs):
    script = jobs.script(
        "import ctypes\ndef held():\n    ctypes.PyDLL(None).sleep(200)\nbuild(5); held()"
    )
    job = jobs.start_tool("-o", jobs.out, script)

    assert "no op built" in jobs.wait_for(job.stderr, "in held").splitlines()[-1]


@pytest.mark.paddle("1.7")
def test_attach_names_a_known_stall_and_leaves_the_job_running(jobs):
    script = jobs.script(
        """
        from static_graph import clipped_adam, dense
        x = static.data("x", [1, 4])
        for _ in range(200):
            x = dense(x, 4)
        create = static.clip.GradientClipByGlobalNorm._create_operators
        def last_is_announced(self, param, grad):
            if param.name == "fc_99.w_0":
                param.block.ops *= 1000  # so that the scan of these outlasts the test
                print("clipped", flush=True)
            return create(self, param, grad)
        static.clip.GradientClipByGlobalNorm._create_operators = last_is_announced
        clipped_adam(0.1, 1.0).minimize(ops.mean(x))
        """
    )
    job = jobs.start(sys.executable, script)
    jobs.wait_for(job.stdout, "clipped")
    done = jobs.tool("attach", job.pid, "--seconds", 3, "-o", jobs.out)

    first = jobs.report()["findings"][0]
    assert (first["rule"], first["phase"], first["user_site"]["file"]) == (
        "clip-rescan",
        "optimizer",
        "job.py",
    )
    assert "--fix" in done.stdout and job.poll() is None


@pytest.mark.paddle("3.3")
def test_native_frames_give_an_estimate_of_shape_inference(jobs):
    script = """
        from sampling import CaptureWatcher
        watcher = CaptureWatcher()
        while not watcher.has_seen(probes=0, function="TanhOp::InferMeta"):
            build(2000)
    """
    jobs.profile("--native", "--no-cpp", jobs.script(script))

    report = jobs.report()
    assert report["infer_shape_estimated"]
    assert 0 < report["op_types"][0]["infer_shape_seconds"] < report["compile_seconds"]
