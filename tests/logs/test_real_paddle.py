import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.paddle


@pytest.fixture
def hazards_of(findings_in):
    def run(case, **env):
        job = subprocess.run(
            [sys.executable, "job.py", case],
            cwd=Path(__file__).parent,
            env={**os.environ, **env},
            capture_output=True,
            timeout=60,
        )
        return [finding for finding in findings_in(job.stderr) if finding.kind == "hazard"]

    return run


def test_the_installed_paddles_own_log_is_read(hazards_of):
    [finding] = hazards_of("lookup", GLOG_v="4")
    assert "Id 64, outside the table's 50 rows" in finding.title
    assert (Path(finding.user_site.file).name, finding.user_site.function) == ("job.py", "lookup")


@pytest.mark.parametrize(
    ("case", "title", "function"),
    [
        ("label", "Label 9, outside the range [0, 3)", "label"),
        pytest.param("converted", "converted raised", "widths", marks=pytest.mark.paddle("2", "3")),
        pytest.param("memory", f"{2**47} bytes", "memory", marks=pytest.mark.paddle("2", "3")),
        ("loader", "Reading the data raised ValueError", "sample"),
    ],
)
def test_the_installed_paddles_wording_is_known(hazards_of, case, title, function):
    [finding] = hazards_of(case)
    assert title in finding.title
    assert finding.user_site.function == function
