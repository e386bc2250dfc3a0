"""What follows the first result, and a job's workers, on a fake clock."""

import io

import pytest

from analysis.test_launch import idle, make, run
from analysis.test_startup import CALL, OWN, launched
from captures import paddle_frame
from paddle_compile_hooks.shared import records
from profiler.analysis import analyse, wording
from profiler.capture.model import Predictor, Steps
from profiler.reports import html, terminal
from profiler.reports.summary import summary

SEARCH = paddle_frame("cal_kl_threshold", 120, "paddle/static/quantization/cal_kl_threshold.py")
approx = pytest.approx


class Training:
    """Counts a script's steps as the hooks do."""

    def __init__(self, trains=True):
        self.script, self.ends = launched(), []
        if trains:
            self.script.process.results[records.BACKWARD] = 1, 1.01

    def step(self, seconds=0.1, times=1):
        for _ in range(times):
            self.script.work(seconds, CALL)
            self.script.process.results.setdefault(records.STEP, (1, self.script.now))
            self.ends.append(self.script.now)

    def search(self, seconds):
        for line in range(4):
            self.script.work(seconds / 4, OWN, SEARCH._replace(line=line))

    def analysed(self):
        steps = list(zip(self.ends, self.ends[1:]))
        times = [end - start for start, end in steps]
        longest = [step for step, time in zip(steps, times) if time >= 1]
        median = sorted(times)[(len(times) - 1) // 2]
        self.script.process.steps = Steps(
            len(self.ends), self.ends[0], times[0], self.ends[-1], True, median, longest
        )
        return analyse([self.script.ended()])


def rows_of(profile):
    return [(row["what"], row["count"], round(row["seconds"])) for row in summary(profile)["later"]]


def screen(profile):
    stream = io.StringIO()
    terminal.print_profile(profile, terminal.make_console(stream))
    return " ".join(stream.getvalue().split())


def test_a_retrace_long_work_and_an_export_have_rows_and_are_not_in_the_time_of_a_step():
    job = Training()
    job.step()
    with job.script.span("to_static", "trace", records.TRACE, subject="net", cached=1, final=True):
        job.script.work(3, OWN)
    job.step(times=100)
    for _ in range(2):
        job.search(4)
        job.step(times=100)
    with job.script.span("to_static", "jit.save", records.EXPORT, final=True):
        job.script.work(2, OWN)

    profile = job.analysed()

    assert rows_of(profile) == [
        ("work in cal_kl_threshold", 2, 8),
        ("tracing net again", 1, 3),
        ("jit.save", 1, 2),
    ]
    assert profile.slowest.step_seconds == approx(0.1, abs=0.002)
    assert all(finding.is_compiling for finding in profile.findings)
    assert "tracing net again train.py:40 1 3.0 s" in screen(profile)
    assert "In all it ran for 44.1 s." in screen(profile)
    assert "<td>work in cal_kl_threshold</td>" in html.render(profile)


def test_slow_steps_and_a_servers_pauses_are_no_spells():
    training, serving = Training(), Training(trains=False)
    training.step(5, times=30)
    for _ in range(3):
        serving.step(times=5)
        idle(serving.script, 20, OWN, kind=records.A_CLIENT)

    assert rows_of(training.analysed()) == rows_of(serving.analysed()) == []
    assert serving.analysed().findings == []


@pytest.mark.parametrize(
    ("trains", "batches", "is_of_the_start"),
    [(False, 4, True), (False, 400, False), (True, 4, False)],
)
def test_a_calibrations_batch_is_not_the_result(trains, batches, is_of_the_start):
    job = Training(trains)
    job.step(times=batches)
    job.search(14)
    job.script.run(compiling=0.1)
    job.step(0)

    profile = job.analysed()

    assert (profile.slowest.startup.seconds > 14) == is_of_the_start
    assert [round(finding.seconds) for finding in profile.findings] == [14] * is_of_the_start
    assert profile.slowest.step_seconds < 0.11


def worker_of(origin, answers_after):
    """It is forked a second before its time 0, and runs its parent's predictor at once."""
    script = launched()
    script.process.name, script.process.origin = f"worker at {origin}", origin
    script.process.is_helper, script.process.preludes = True, []
    script.process.predictors.append(Predictor(0, "net", 1))
    idle(script, answers_after, OWN, kind=records.A_CLIENT)
    run(script, 0, 0.5)
    return script.ended()


def test_a_server_that_preloads_has_its_workers_answers_on_the_users_clock():
    server = launched()
    make(server, "net", 2)
    idle(server, 30, OWN, kind=records.A_CLIENT)

    profile = analyse([server.ended(), worker_of(3, 10), worker_of(4, 12)])

    report = summary(profile)
    starts = [each["startup"] for each in report["processes"]]
    assert [each["seconds"] for each in starts] == approx([14.5, 14.5, 17.5])
    assert [each["ready_seconds"] for each in starts] == approx([3, 4, 5], abs=0.05)
    assert report["startup"]["has_result"] and report["predictors"][0]["runs"] == 2
    assert "It was ready after 3.0 s, and idle for 11.0 s." in screen(profile)
    assert "worker at 4 5.0 s 12.0 s 17.5 s" in screen(profile)
    assert "Ready after" in html.render(profile)
    assert "waiting" not in [finding.rule for finding in profile.findings]


def test_a_process_that_follows_anothers_end_has_a_start_of_its_own():
    first, second = Training(), Training()
    second.script.process.origin = 100
    for job in first, second:
        job.step()

    builds = analyse([first.script.ended(), second.script.ended()]).builds

    assert [wording.duration(build.startup.seconds) for build in builds] == ["1.1 s"] * 2
