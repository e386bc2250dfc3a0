"""A bare, a cold and a warm launch give the same bits. Each is a process of its own."""

import json
import os
import sys
from pathlib import Path

import pytest

from cache import zoo
from cpp import served

pytestmark = pytest.mark.paddle("2.6", "3")

MODELS = int(os.environ.get("CACHED_MODELS", "6"))
LAUNCH = Path(__file__).with_name("launch.py")
CACHEABLE = [kind for kind in zoo.KINDS if kind != "prior"]


def launches(jobs, settings, programs):
    runs = [jobs.python(LAUNCH, cache, settings, *programs) for cache in ("-", "cache", "cache")]
    assert [run.returncode for run in runs] == [0, 0, 0], [run.stderr[-3000:] for run in runs]
    return [list(zip(*json.loads(run.stdout.splitlines()[-1]))) for run in runs]


def assert_same_and_hit(jobs, settings, programs):
    (bare, _), (cold, misses), (warm, hits) = launches(jobs, settings, programs)
    assert [miss for miss in misses if not miss.startswith("miss") or "not stored" in miss] == []
    assert hits == ("hit",) * len(programs)
    assert cold == bare
    assert warm == bare


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """One of each kind, and then random ones."""
    folder = tmp_path_factory.mktemp("models")
    random = ("transformer" if seed % 4 == 3 else "convnet" for seed in range(MODELS))
    kinds = enumerate([*reversed(CACHEABLE), *random])
    return [zoo.export(kind, folder / str(n), n) + served.PROGRAM_SUFFIX for n, kind in kinds]


@pytest.mark.parametrize("settings", served.SETTINGS)
def test_each_model_gives_the_same_bits(jobs, programs, settings):
    assert_same_and_hit(jobs, settings, programs)


@pytest.mark.paddle("3")
@pytest.mark.parametrize("settings", served.SETTINGS)
def test_a_model_of_paddle_2_is_cached_too(jobs, settings):
    """With PaddleX's settings it is translated to PIR."""
    assert_same_and_hit(jobs, settings, as_of_paddle_2(jobs, "anchors", "segmenter", "tails"))


def test_a_weight_in_onednns_own_order_is_never_served_as_a_plain_one(jobs):
    runs = launches(jobs, "default", as_of_paddle_2(jobs, "prior"))

    (bare, _), (cold, _), (warm, (outcome,)) = runs
    assert cold == warm == bare
    assert outcome.endswith("Paddle keeps one of its weights in an order of its own")


def as_of_paddle_2(jobs, *kinds):
    export = f"from cache import zoo; [zoo.export(kind, kind) for kind in {kinds}]"
    exported = jobs.finish(
        jobs.start("env", "FLAGS_enable_pir_api=0", sys.executable, "-c", export)
    )
    assert exported.returncode == 0, exported.stderr
    return [f"{kind}.pdmodel" for kind in kinds]
