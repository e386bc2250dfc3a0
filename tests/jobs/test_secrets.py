"""Real jobs that hold made-up secrets. None may reach a file of the output, or the terminal."""

import sys

import pytest

from profiler import capture

pytestmark = pytest.mark.paddle

ARGUMENTS = ["--access_token=FAKE-1", "--password", "FAKE-2", "http://me:FAKE-3@host/m"]
SHOWN = "--access_token=*** --password *** http://me:***@host/m"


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
            API_KEY = "FAKE-5"
            sum(range(100_000)), {"secretKey": "FAKE-6", "eos_token": "</s>"}  # token=FAKE-7
        build(3)
        """
    )

    done = jobs.profile(script, *ARGUMENTS, "--max_tokens=512", "tokenizer=ernie")

    assert leaks(jobs, done) == {}
    page = (jobs.out / "report.html").read_text("utf-8")
    assert f"{SHOWN} --max_tokens=512 tokenizer=ernie" in page
    (process,) = capture.read(jobs.out)
    assert '    API_KEY = "***"' in process.sources["job.py"].values()
    assert any("password=***" in op.attributes for op in process.ops)


@pytest.mark.paddle("2.6", "3")
def test_traced_arguments_and_guards(jobs):
    script = jobs.script(
        """
        import sys, paddle

        class Net(paddle.nn.Layer):
            def forward(self, x, mode, password, options, **rest):
                if mode == "a" or password == "b" or options["api_key"] == "c":
                    return x
                return x * 2

        for whole in (True, False):
            net = paddle.jit.to_static(Net(), full_graph=whole)
            for word in sys.argv[2::2]:
                net(paddle.ones([2]), "train", word, {"api_key": sys.argv[2]}, secret=sys.argv[2])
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
        f"HF_TOKEN=FAKE-4 {sys.executable} {script} {{n}} {' '.join(ARGUMENTS)}",
    ]

    done = jobs.tool("scale", "--sizes", "9,20,40", "--rounds", 1, "-o", jobs.out, *command)

    assert leaks(jobs, done) == {}
    assert SHOWN in (jobs.out / "scale.html").read_text("utf-8")


@pytest.mark.paddle("1.7")
def test_attach(jobs):
    source = "print(flush=True)\nwhile True:\n    password = 'FAKE-4'"
    job = jobs.start(sys.executable, jobs.script(source, prelude=False), *ARGUMENTS)
    job.stdout.readline()

    done = jobs.tool("attach", job.pid, "--seconds", 2, "-o", jobs.out)

    assert leaks(jobs, done) == {}
    assert SHOWN in (jobs.out / "report.html").read_text("utf-8")
