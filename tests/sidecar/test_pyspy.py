"""py-spy reads a job that runs on, so what it reports can be torn."""

from profiler.analysis.advice import enclosing_lines
from profiler.sidecar.pyspy import read_trace

TORN_LINE = 4294965811  # as py-spy gave it


def test_an_impossible_line_is_unknown():
    def event(kind, microseconds, line):
        frame = {"filename": "job.py", "line": line}
        return {"ph": kind, "ts": microseconds, "tid": 1, "name": "build", "args": frame}

    events = [event("B", 0, 7), event("B", 0, TORN_LINE), event("E", 10, TORN_LINE)]

    (sample,) = read_trace(events, zero=0)
    assert sample.stack == (("job.py", 7, "build"), ("job.py", 0, "build"))


def test_a_line_past_the_end_of_its_file_is_not_counted_down_from():
    source = {1: "def build():", 2: "    for op in ops:", 3: "        scan()"}

    assert list(enclosing_lines(10**18, source)) == [3, 2, 1]
