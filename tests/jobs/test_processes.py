import socket

import pytest

from profiler import reports
from profiler.capture import process_folders
from support import wait_until

pytestmark = pytest.mark.paddle("3.3")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def test_two_ranks_share_one_report(jobs):
    script = jobs.script(
        """
        rank = os.environ["PADDLE_TRAINER_ID"]
        build()
        open(f"built-{rank}", "w").close()
        stall(until=lambda: rank == "0" or os.path.exists("enough"))
        """
    )

    def rank_1_has_outlasted_rank_0():
        if len(list(jobs.folder.glob("built-*"))) < 2:
            return False
        profile = reports.load(jobs.out)
        ended = [build.label for build in profile.builds if build.process.complete]
        slowest = [finding.processes for finding in profile.findings[:1]]
        return (ended, profile.slowest.label, slowest) == (
            ["rank 0"],
            "rank 1",
            [("rank 1", "rank 0")],
        )

    launch = ("-m", "paddle.distributed.launch", "--host", "127.0.0.1", "--nproc_per_node", 2)
    job = jobs.start_tool("-o", jobs.out, *launch, "--master", f"127.0.0.1:{free_port()}", script)
    try:
        wait_until(lambda: job.poll() is not None or rank_1_has_outlasted_rank_0())
    finally:
        (jobs.folder / "enough").touch()
    done = jobs.finish(job)

    report = jobs.report()
    assert done.returncode == 0
    assert [process["name"] for process in report["processes"]] == ["rank 1", "rank 0"]
    assert jobs.culprits()[0] == "stall" and jobs.culprits().count("stall") == 1
    assert report["findings"][0]["processes"] == ["rank 1", "rank 0"]
    assert "rank 1 is the slowest of 2" in done.stderr


@pytest.mark.parametrize("start", ["", "import profiler; profiler.enable('out')"])
def test_children_that_build_get_a_capture_and_workers_do_not(jobs, start):
    script = jobs.script(
        f"""
        import multiprocessing, numpy, paddle
        {start}

        class Rows(paddle.io.Dataset):
            def __len__(self): return 8
            def __getitem__(self, index): return numpy.ones(1, "f4")

        if __name__ == "__main__":
            build(10)
            for method, length in (("fork", 20), ("spawn", 30)):
                child = multiprocessing.get_context(method).Process(target=build, args=(length,))
                child.start()
                child.join()
                print(child.exitcode)
            paddle.disable_static()
            print(len(list(paddle.io.DataLoader(Rows(), batch_size=2, num_workers=2))))
        """
    )
    done = jobs.python(script) if start else jobs.profile(script)

    assert done.stdout.split() == ["0", "0", "4"]
    assert len(process_folders(jobs.out)) == len(jobs.report()["processes"]) == 3
    assert jobs.report()["complete"]
    assert (jobs.out / "graph.graphml").read_text().count("<node ") == 11 + 21 + 31
