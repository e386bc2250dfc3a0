"""PP-OCRv4's trained models read a page through each toolkit, with its default settings.

Paddle 3.2 runs both. On 3.3 and on 2.6 one of them fails, with no profiler too.
"""

import json

import pytest

from paddle_compile_hooks.runtime import system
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


def first_finding(jobs, toolkit):
    assert jobs.profile(*exported(jobs, toolkit)).returncode != 0
    finding = jobs.report()["findings"][0]
    return finding["rule"], json.dumps(finding)


@pytest.mark.paddle("3.3")
def test_the_detectors_error_in_onednn_leads_the_report(jobs):
    rule, text = first_finding(jobs, "paddleocr")

    assert rule == "onednn" and "PP-OCRv4_mobile_det" in text and "enable_mkldnn=False" in text


@pytest.mark.paddle("2.6")
@pytest.mark.skipif("avx512f" in system.describe_cpus(), reason="this CPU has the instruction")
def test_the_recognisers_illegal_instruction_leads_the_report(jobs):
    _, text = first_finding(jobs, "rapidocr")

    assert "self_attention_fuse_pass" in text and "PP-OCRv4_mobile_rec" in text
    assert "delete_pass" in text
