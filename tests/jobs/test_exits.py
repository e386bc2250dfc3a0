"""However the job leaves its program, the report says how. A failed attempt changes nothing."""

import sys

import pytest

import profiler
from profiler import capture, reports
from support import COMMAND, wait_until

newest = pytest.mark.paddle("3.3")
ENABLE = "import profiler; profiler.enable('out', fix=True)"


def ending(jobs):
    profile = reports.load(jobs.out)
    assert (jobs.report()["ending"], jobs.report()["complete"]) == (profile.ending.kind, True)
    return tuple(profile.ending)


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("sys.exit(start() or 4)", 4),  # as a console script does: `sys.exit` is looked up first
        ("start(); raise SystemExit(4)", 4),
        ("start(); exit(4)", 4),
        ("start(); sys.exit('message')", 1),
        ("start(); sys.exit(256)", 0),
        ("start()\ntry: sys.exit(4)\nexcept SystemExit as error: print(error.code)", 0),
        ("start(); threading.Thread(target=sys.exit, args=[4]).start()", 0),
        ("start(); os._exit(0)", 0),
        ("start(); os._exit(4)", 4),
        ("start()\ntry: os._exit('no number')\nexcept TypeError: sys.exit(4)", 4),
    ],
)
def test_the_status_of_a_script_that_profiles_itself(jobs, source, status):
    top = "import os, sys, threading, profiler\ndef start(): profiler.enable('out')\n"
    done = jobs.python(jobs.script(top + source, prelude=False))

    assert done.returncode == status
    assert ending(jobs) == (("failed", f"exit status {status}") if status else ("finished", None))


def test_the_ways_out_work_as_ever_and_are_restored(jobs):
    probe = """
        import os, pickle, sys, traceback, profiler
        def look():
            for function in sys.exit, os._exit, os.execv:
                print(function.__name__, pickle.loads(pickle.dumps(function)) is function)
            for fail in lambda: sys.exit(3), lambda: sys.exit(1, 2), lambda: os.execv("/", ["x"]):
                try:
                    fail()
                except BaseException as error:
                    print(repr(error), len(traceback.extract_tb(error.__traceback__)))
            error = SystemExit(1)
            error.code += 1
            print(error.code)
        if sys.argv[1:]:
            profiler.enable("out", quiet=True)
        look()
        profiler.disable()
        look()
        print(vars(SystemExit)["code"], sys.exit.__self__, os._exit, os.execve)
    """
    script = jobs.script(probe, prelude=False)

    assert jobs.python(script, "profiled").stdout == jobs.python(script).stdout != ""


@newest
@pytest.mark.parametrize(
    ("source", "expected"),
    [("os._exit(0)", ("finished", None)), ("sys.exit(4)", ("failed", "exit status 4"))],
)
def test_the_status_of_a_script_whose_shell_goes_on(jobs, source, expected):
    jobs.profile("sh", "-c", f"{sys.executable} {jobs.script(f'build(3); {source}')}; true")

    assert ending(jobs) == expected
    assert jobs.report()["ops"]["total"] == 4


@newest
def test_a_script_that_swallows_stop_after_gets_its_report(jobs):
    script = """
        import profiler
        profiler.enable("out", stop_after="build")
        build(3)
        while True:
            try:
                static.Executor(CPU).run(static.default_startup_program())
            except SystemExit:
                pass
    """
    assert jobs.python(jobs.script(script)).returncode == 0
    assert ending(jobs) == ("finished", None)


@newest
@pytest.mark.parametrize("enable", ["", ENABLE], ids=["command", "library"])
def test_a_failed_exec_leaves_the_recording_and_the_fixes_going(jobs, enable):
    script = jobs.script(
        f"""
        {enable}
        import paddle
        from sampling import CaptureWatcher
        def functions():
            return [dict(vars(module)) for module in (paddle.autograd.ir_backward, paddle._C_ops)]
        build(3)
        patched = functions()
        os.close(os.open("no program", os.O_CREAT, 0o755))
        for attempt in (
            lambda: os.execvp("no-such-program", ["x"]),
            lambda: os.execle("no program", "x", {{}}),
            lambda: os.execv(sys.executable, []),
        ):
            try:
                attempt()
            except (OSError, ValueError) as error:
                print(type(error).__name__)
        print(functions() == patched, flush=True)
        build(); stall(lambda: os.kill(os.getpid(), signal.SIGKILL))
        """
    )
    done = jobs.python(script) if enable else jobs.profile("--fix", script)

    report = jobs.report()
    assert done.stdout.split() == ["FileNotFoundError", "OSError", "ValueError", "True"]
    assert (report["ending"], report["complete"], report["ops"]["total"]) == ("killed", False, 618)
    assert jobs.culprits()[0] == "stall"


def test_a_script_that_execs_has_its_last_samples_in_its_report(jobs):
    script = jobs.SAMPLED + "os.execvp('sh', ['sh', '-c', 'cp -r out then; env'])"
    done = jobs.python(jobs.script(script, prelude=False))

    assert "PADDLE_COMPILE_PROF" not in done.stdout
    assert done.stderr.count("Reports:") == 1
    assert ending(jobs) == ("finished", None)
    assert (jobs.folder / "then/report.json").read_text() == (jobs.out / "report.json").read_text()
    assert capture.read(jobs.folder / "then")[0].samples == capture.read(jobs.out)[0].samples


@newest
def test_a_daemon_that_imports_paddle_after_the_command_has_ended(jobs):
    script = """
        import os, sys
        if not os.fork():
            sys.stdin.read()
            import paddle; paddle.enable_static(); paddle.static.data("x", [1])
    """
    job = jobs.start(COMMAND, "-o", jobs.out, jobs.script(script, prelude=False))
    job.wait()
    jobs.finish(job)
    wait_until((jobs.out / "report.json").exists)

    assert len(profiler.load(jobs.out).graph) == 1
    assert jobs.profile("true").returncode == 0


@newest
def test_a_hazard_has_its_last_count_after_an_exec(jobs):
    script = """
        import contextlib, numpy
        out = ops.gather(ops.ones([2, 2]), static.data("ids", [1], "int64"))
        for _ in range(3):  # it is written at each doubling
            with contextlib.suppress(Exception):
                static.Executor(CPU).run(feed={"ids": numpy.array([5])}, fetch_list=[out])
        os.execvp("true", ["true"])
    """
    jobs.profile(jobs.script(script))

    assert [hazard.count for hazard in capture.read(jobs.out)[0].hazards] == [3]
