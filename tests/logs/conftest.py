import io
from pathlib import Path

import pytest

from profiler.explain import explain
from profiler.explain.text import read_text

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture(scope="session")
def samples():
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted(SAMPLES.glob("*.log"))}


@pytest.fixture(scope="session")
def findings_in():
    """The findings in a log given as text or bytes."""

    def read(log):
        data = log.encode() if isinstance(log, str) else log
        return explain(read_text(io.BufferedReader(io.BytesIO(data)), "the log")).findings

    return read
