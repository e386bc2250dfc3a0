"""The whole sidecar, py-spy included, on a job that needs no Paddle."""

import time

import profiler
from profiler import capture


def scan(names):
    for _name in names:
        for _ in range(3000):
            time.sleep(0.0002)


def test_a_running_job_is_sampled_and_its_loops_are_read(tmp_path):
    with profiler.profile(tmp_path, quiet=True), profiler.phase("scanning"):
        scan(["a", "b", "c"])

    (process,) = capture.read(tmp_path)
    assert (process.sampler, process.notes) == ("py-spy", [])
    assert "scan" in {frame.function for sample in process.samples for frame in sample.stack}
    nests = {
        tuple((loop.length, loop.item) for loop in probe.loops if loop.frame.function == "scan")
        for probe in process.probes
    }
    assert ((3, "str"), (3000, "int")) in nests
