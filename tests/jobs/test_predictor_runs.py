"""A predictor's count of runs is whole, however the job ends."""

import pytest

SERVER = """
    import glob, os, time
    from cpp import served
    import paddle
    predictor = paddle.inference.create_predictor(served.config_of("model"))
    for _ in range(2000):
        served.predict(predictor)
    def is_written():
        return any(",2000]" in open(path).read() for path in glob.glob("out/*/*/steps.jsonl"))
    deadline = time.monotonic() + 10
    while not is_written() and time.monotonic() < deadline:
        time.sleep(0.05)
    os.kill(os.getpid(), 9)
"""


@pytest.mark.paddle("2.6", "3.3")
def test_a_server_that_is_killed_after_many_quick_runs(jobs):
    assert jobs.python("-c", "from cpp import served; served.export('model')").returncode == 0

    jobs.profile(jobs.script(SERVER, prelude=False))

    assert [each["runs"] for each in jobs.report()["predictors"]] == [2000]
