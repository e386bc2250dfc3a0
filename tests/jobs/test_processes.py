import socket

import pytest

from profiler.capture import process_folders

pytestmark = pytest.mark.paddle("3.3")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def test_two_ranks_share_one_report(jobs):
    script = jobs.script("build(); stall(1.5 + 3 * int(os.environ['PADDLE_TRAINER_ID']))")
    launch = ("-m", "paddle.distributed.launch", "--host", "127.0.0.1", "--nproc_per_node", 2)
    done = jobs.profile(*launch, "--master", f"127.0.0.1:{free_port()}", script)

    report = jobs.report()
    assert done.returncode == 0
    assert [process["name"] for process in report["processes"]] == ["rank 1", "rank 0"]
    assert jobs.culprits() == ["stall"]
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
