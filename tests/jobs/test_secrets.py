"""Real jobs that hold made-up secrets. None may reach a file of the output, or the terminal."""

import sys

import pytest

from profiler import capture

pytestmark = pytest.mark.paddle

ARGUMENTS = ["--hook=FAKE-1", "-p", "FAKE-2", "--opts", "DB.PASSWORD", "FAKE-3", "-pFAKE-8"]
SHOWN = "--hook=*** -p *** --opts *** *** -p***"


def leaks(jobs, done):
    """The page packs only numbers, so its text can be searched as it stands."""
    assert done.returncode == 0, done.stderr
    texts = {path.name: path.read_text("utf-8") for path in jobs.out.rglob("*") if path.is_file()}
    texts.update(stdout=done.stdout, stderr=done.stderr)
    return {name: text.split("FAKE-")[1][:9] for name, text in texts.items() if "FAKE-" in text}


def test_arguments_source_and_attributes(jobs):
    script = jobs.script(
        """
        from sampling import CaptureWatcher
        x = build(3)
        getattr(ops, "Print", getattr(static, "Print", None))(x, message="password=FAKE-4")
        watcher = CaptureWatcher()
        while not watcher.has_seen(probes=0):
            url = "?access_token=" + "FAKE-5" + f"FAKE-9{watcher}"
            sum(range(100_000)), max(b"me", b"FAKE-6")  # FAKE-7
        build(3), "FAKE-10"
        """
    )

    done = jobs.profile(script, *ARGUMENTS, "--max_tokens=512", "device=cpu")

    assert leaks(jobs, done) == {}
    page = (jobs.out / "report.html").read_text("utf-8")
    assert f"{SHOWN} --max_tokens=512 device=cpu" in page
    (process,) = capture.read(jobs.out)
    assert '    url = "***" + "***" + f"***{watcher}"' in process.sources["job.py"].values()
    assert any("password=***" in op.attributes for op in process.ops)


@pytest.mark.paddle("2.6", "3")
def test_traced_arguments_and_guards(jobs):
    script = jobs.script(
        """
        import io, sys, zlib, paddle  # 2.6 crashes if zlib comes after it

        class Net(paddle.nn.Layer):
            def forward(self, x, mode, word, options, **rest):
                if mode == "a" or word == "b" or options["host"] == "FAKE-4":
                    return x
                print("FAKE-5", file=io.StringIO())  # the graph breaks at FAKE-6
                return x * 2

        for whole in (True, False):
            net = paddle.jit.to_static(Net(), full_graph=whole)
            for word in sys.argv[2::2]:
                net(paddle.ones([2]), "train", word, {"host": sys.argv[2]}, other=sys.argv[2])
        """,
        prelude=False,
    )

    done = jobs.profile(script, "--password", "FAKE-1 and FAKE-2", "--password", "FAKE-3")

    assert leaks(jobs, done) == {}
    changes = [retrace["change"] for retrace in jobs.report()["tracing"]["retraces"]]
    assert changes and all("(value 2)" in change for change in changes)
    assert "argument 2 is 'train'" in str(capture.read(jobs.out)[0].spans)


@pytest.mark.paddle("1.7")  # it starts soonest
def test_scale(jobs):
    script = jobs.script("build(int(sys.argv[1]))")
    command = [
        "bash",
        "-c",
        f"DB=FAKE-4 {sys.executable} {script} {{n}} {' '.join(ARGUMENTS)}",
    ]

    done = jobs.tool("scale", "--sizes", "9,20,40", "--rounds", 1, "-o", jobs.out, *command)

    assert leaks(jobs, done) == {}
    assert SHOWN in (jobs.out / "scale.html").read_text("utf-8")


@pytest.mark.paddle("1.7")
def test_attach(jobs):
    source = "print(flush=True)\nwhile True:\n    word = 'FAKE-4'"
    job = jobs.start(sys.executable, jobs.script(source, prelude=False), *ARGUMENTS)
    job.stdout.readline()

    done = jobs.tool("attach", job.pid, "--seconds", 2, "-o", jobs.out)

    assert leaks(jobs, done) == {}
    assert SHOWN in (jobs.out / "report.html").read_text("utf-8")


@pytest.mark.paddle("2.6", "3")  # 1.7 takes `-c` for a flag of its own
def test_enable_in_code_given_on_the_command_line(jobs):
    code = f"import profiler, paddle; profiler.enable({str(jobs.out)!r}); "
    code += "paddle.enable_static(); paddle.static.data('x', [1]).tanh(), 'FAKE-4'"

    done = jobs.python("-c", code, *ARGUMENTS)

    assert leaks(jobs, done) == {}
    assert f"-c {SHOWN}" in (jobs.out / "report.html").read_text("utf-8")
