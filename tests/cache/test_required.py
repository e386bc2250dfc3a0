"""`--require-cache` fails the job at each predictor that is not a hit, and says why."""

import paddle
import pytest

from cache.trial import bare, cached, is_verified
from cpp import served

pytestmark = pytest.mark.paddle("2.6", "3")

SWALLOWING = """
    import sys, threading
    from cpp import served

    def serve():
        try:
            served.start(served.config_of(sys.argv[1]))
            print("served")
        except Exception:
            print("swallowed")

    threading.Thread(target=serve).start()
"""


def test_only_a_hit_is_served_and_a_miss_stores_nothing(tmp_path, model):
    with cached(tmp_path / "cache") as cache:
        cache.start(model)
    with cached(tmp_path / "cache", require_cache=True) as cache:
        assert cache.start(model) == (bare(model), "hit")
        with pytest.raises(RuntimeError, match="is not a hit: the Config changed"):
            cache.start(model, lambda config: config.disable_gpu())
        with pytest.raises(RuntimeError, match="is not a hit: it uses a lower precision"):
            cache.start(model, lambda config: config.set_bfloat16_op({"relu"}))
        with pytest.raises(RuntimeError, match="a PredictorPool is not a hit"):
            paddle.inference.PredictorPool(served.config_of(model), 1)

    assert len(cache.entries()) == 1


@is_verified
def test_the_command_fails_even_where_the_job_swallows_the_error(jobs, model):
    job = "--cache", "cache", jobs.script(SWALLOWING, prelude=False), model

    cold = jobs.tool("--no-profile", "--require-cache", *job)
    jobs.tool("--no-profile", *job)
    warm = jobs.tool("--no-profile", "--require-cache", *job)
    without_cpp = jobs.profile("--no-cpp", "--require-cache", *job)

    assert (cold.returncode, warm.returncode, without_cpp.returncode) == (1, 0, 1)
    assert "swallowed" in cold.stdout and "served" in warm.stdout
    assert "is not a hit: there was no entry of this model" in cold.stderr
    assert "is not a hit: the C++ layer is turned off" in without_cpp.stderr
