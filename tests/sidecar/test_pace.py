"""When the sidecar samples and probes, by what the job has written."""

import os

import pytest

from paddle_compile_hooks.shared import records
from profiler.sidecar import follower, pace
from profiler.system import Process

BUILDING, BUILT = records.Progress(1, True, 5, 0, None), records.Progress(2, False, 5, 0, None)
STEP = records.Result(records.STEP, 2, 3)
EARLIER_STAGE, LATER_STAGE = (
    [
        records.Begin(7, None, 1, "executor", "Build", time, None, records.Detail()),
        records.Finish(7, time, records.Detail()),
    ]
    for time in (2, 4)
)


@pytest.fixture
def pace_after(tmp_path, monkeypatch):
    """Gives the pace of a job that has written these records, some seconds ago."""

    def make(written, stages=(), seconds=0.1):
        header = records.Process(records.FORMAT, "1", None, "host", 1, None, [], str(tmp_path), 0)
        records.append(str(tmp_path / records.JOB_FILE), [header, *written])
        records.append(str(tmp_path / records.CPP_FILE), stages)
        monkeypatch.setattr(follower, "now_seconds", lambda: 10)
        monkeypatch.setattr(pace, "now_seconds", lambda: 10 + seconds)
        job = follower.Follower(tmp_path)
        job.catch_up()
        return pace.Pace(Process(os.getpid()), job)

    return make


@pytest.mark.parametrize(
    ("written", "stages", "lingers"),
    [
        ([BUILDING, BUILT], [], True),
        ([BUILDING, BUILT, STEP], [], False),
        ([BUILDING, BUILT, STEP], EARLIER_STAGE, False),
        ([BUILDING, BUILT, STEP], LATER_STAGE, True),
        ([BUILDING, BUILT, STEP, BUILDING._replace(time=4), BUILT._replace(time=5)], [], True),
    ],
)
def test_sampling_lingers_unless_steps_alone_follow(pace_after, written, stages, lingers):
    now = pace_after(written, stages)

    assert now.is_compiling == lingers
    assert now.is_in_first_steps != lingers


def test_neither_lingering_nor_the_first_steps_last(pace_after):
    later = pace_after([BUILDING, BUILT, STEP], seconds=3)

    assert not later.is_compiling and not later.is_in_first_steps


def test_a_long_stall_is_probed_and_is_sampled_ever_more_rarely(pace_after):
    stall = pace_after([BUILDING])
    stall.full_rate = 100
    assert not stall.is_worth_probing

    rates = []
    for stall.building_seconds in 1, 240, 36_000:
        assert stall.is_worth_probing
        rates.append(stall.rate)

    assert rates == [100, 50, 2]
