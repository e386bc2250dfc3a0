import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.paddle
def test_the_installed_paddles_own_log_is_read(findings_in):
    job = subprocess.run(
        [sys.executable, "job.py", "lookup"],
        cwd=Path(__file__).parent,
        env={**os.environ, "GLOG_v": "4"},
        capture_output=True,
    )
    [finding] = [f for f in findings_in(job.stderr) if f.kind == "hazard"]
    assert "Id 64, outside the table's 50 rows" in finding.title
    assert (Path(finding.user_site.file).name, finding.user_site.function) == ("job.py", "lookup")
