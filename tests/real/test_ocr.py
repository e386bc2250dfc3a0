"""PP-OCRv4's trained models read a page through each toolkit, with its default settings."""

import json

import pytest

from support import ROOT

pytestmark = pytest.mark.trained

SERVE, EXPORT = (ROOT / "benchmarks" / name for name in ("serve.py", "served_models.py"))


def answer_of(launch):
    assert launch.returncode == 0, launch.stderr[-3000:]
    seen = json.loads(launch.stdout.splitlines()[-1])
    return seen["first_answer"], seen["answers"]


def exported(jobs, toolkit):
    """Returns the job that reads a page through that toolkit."""
    jobs.environment["PADDLE_PDX_CACHE_HOME"] = str(jobs.folder / "paddlex")
    assert jobs.python(EXPORT, toolkit, "models").returncode == 0
    return SERVE, toolkit, "models"


@pytest.mark.paddle("3.2")
@pytest.mark.parametrize(("toolkit", "predictors"), [("paddleocr", 2), ("rapidocr", 3)])
def test_the_fixes_a_miss_and_a_hit_give_the_bits_of_a_bare_launch(jobs, toolkit, predictors):
    job, cache = exported(jobs, toolkit), ("--fix", "--cache", "cache")

    bare = answer_of(jobs.python(*job))
    fixed = answer_of(jobs.tool("--no-profile", "--fix", *job))
    miss = answer_of(jobs.profile(*cache, *job))
    outcomes = [each["cache"] for each in jobs.report()["predictors"]]
    hit = answer_of(jobs.tool("--no-profile", "--require-cache", *cache, *job))

    assert [text for text, _, _ in bare[0]] == ["Platform 9", "Departs 17:45"]
    assert fixed == miss == hit == bare
    assert outcomes == ["miss: there was no entry of this model"] * predictors
