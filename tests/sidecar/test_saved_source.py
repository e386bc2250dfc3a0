"""Which sampled lines have their source in the capture."""

import pytest

from paddle_compile_hooks.shared import records
from paddle_compile_hooks.shared.origins import Origins
from profiler.capture.record_file import RecordFile
from profiler.sidecar.follower import Follower
from profiler.sidecar.pyspy import RawSample
from profiler.sidecar.writer import Writer


def sampled(root, folder, lines):
    """Returns a writer that has a sample of 10 ms on each of these lines of one function."""
    file = root / folder / "module.py"
    file.parent.mkdir()
    file.write_text("work()\n" * 100)
    writer = Writer(root, Origins(str(root)))
    for index, line in enumerate(lines):
        stack = ((str(file), line, "function"),)
        writer.add_samples([RawSample(index * 10**7, (index + 1) * 10**7, 1, stack)])
    return writer


def saved_lines(root):
    written = RecordFile(root / records.SIDECAR_FILE).read()
    return {int(n) for each in written if isinstance(each, records.Source) for n in each.lines}


@pytest.mark.parametrize(
    ("folder", "lines", "is_saved"),
    [
        ("site-packages", [10], False),
        ("site-packages", [10] * 5, True),
        ("site-packages", [10, 20, 30, 40, 50, 60], True),
        ("project", [10], True),
        ("paddle_compile_hooks", [10] * 20, False),
    ],
)
def test_only_our_own_code_and_a_librarys_brief_function_are_left_out(
    tmp_path, folder, lines, is_saved
):
    sampled(tmp_path, folder, lines).flush()

    assert saved_lines(tmp_path) & set(lines) == (set(lines) if is_saved else set())


def test_source_that_is_left_to_wait_comes_with_a_later_flush(tmp_path):
    writer = sampled(tmp_path, "project", [10])

    writer.flush(with_source=False)
    assert not saved_lines(tmp_path)
    writer.flush()
    assert 10 in saved_lines(tmp_path)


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

    writer.add_source(str(file), 1)
    writer.flush()

    [source] = RecordFile(tmp_path / records.SIDECAR_FILE).read()
    assert source.lines == {"1": 'scope("gradient clipping")'}
