"""A stage whose end is missing, in a capture that does not say why."""

import shutil
from pathlib import Path

import pytest

from profiler import capture

FIXTURE = Path(__file__).with_name("fixtures") / "format-2-spans"


@pytest.mark.parametrize("kept", [1, 2, 20, 61])
def test_it_does_not_outlast_its_parent_in_a_job_that_finished(tmp_path, kept):
    (file,) = Path(shutil.copytree(FIXTURE, tmp_path / "out")).glob("capture/*/cpp.jsonl")
    begins = [n for n, line in enumerate(file.read_text().splitlines()) if '"begin"' in line]
    last = begins[min(kept, len(begins)) - 1]
    file.write_text("".join(file.read_text().splitlines(keepends=True)[: last + 1]))

    (process,) = capture.read(tmp_path / "out")

    spans = {span.id: span for span in process.spans}
    for stage in (span for span in process.spans if span.is_cpp):
        assert stage.finished and stage.end < process.end
        assert stage.parent is None or stage.end <= spans[stage.parent].end
