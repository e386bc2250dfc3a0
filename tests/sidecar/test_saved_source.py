"""Which sampled lines have their source in the capture."""

import pytest

from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.origins import Origins
from profiler.capture.record_file import RecordFile
from profiler.sidecar.follower import Follower
from profiler.sidecar.pyspy import RawSample
from profiler.sidecar.writer import Writer

IMPORTING = ("<frozen importlib._bootstrap>", 1, "_find_and_load")


@pytest.mark.parametrize(
    ("folder", "callers", "samples", "is_saved"),
    [
        ("site-packages", [IMPORTING], 1, False),
        ("site-packages", [IMPORTING], 20, True),
        ("site-packages", [], 1, True),
        ("project", [IMPORTING], 1, True),
    ],
)
def test_only_a_brief_line_of_a_librarys_import_is_left_out(
    tmp_path, folder, callers, samples, is_saved
):
    file = tmp_path / folder / "module.py"
    file.parent.mkdir()
    file.write_text("work()\n")
    writer, stack = Writer(tmp_path, Origins(str(tmp_path))), (*callers, (str(file), 1, "<module>"))

    for index in range(samples):
        writer.add_samples([RawSample(index * 10**7, (index + 1) * 10**7, 1, stack)])
    writer.flush()

    written = RecordFile(tmp_path / records.SIDECAR_FILE).read()
    sources = [record.lines for record in written if isinstance(record, records.Source)]
    assert sources == [{"1": "work()"}] * is_saved


def test_a_paddle_built_from_source_is_known_with_no_live_notice(tmp_path):
    file = tmp_path / "build" / "paddle" / "clip.py"
    file.parent.mkdir(parents=True)
    file.write_text('scope("gradient clipping")\n')
    header = records.Process(records.FORMAT, "1", None, "host", 1, None, [], str(tmp_path), 0)
    paddle = records.Paddle("0.0.0", str(file.parent), [], None)
    records.append(str(tmp_path / records.JOB_FILE), [header, paddle])
    job = Follower(tmp_path)
    job.catch_up()
    writer = Writer(tmp_path, job.origins)

    writer.save_source(str(file), 1)
    writer.flush()

    [source] = RecordFile(tmp_path / records.SIDECAR_FILE).read()
    assert source.lines == {"1": 'scope("gradient clipping")'}
