"""Paddle 1 has no cache. tests/cache has the tests of the releases that have one."""

import pytest

JOB = """
    from paddle.fluid.core import AnalysisConfig, create_paddle_predictor
    create_paddle_predictor(AnalysisConfig("model"))
"""


@pytest.mark.paddle("1")
def test_a_job_that_requires_the_cache_fails_at_its_predictor(jobs):
    job = jobs.script(JOB, prelude=False)
    done = jobs.tool("--no-profile", "--cache", "cache", "--require-cache", job)

    assert done.returncode == 1 and "is too old" in done.stderr
    assert "NotAHit: the cache is required" in done.stderr
