"""Ids and batches that reach the program through Paddle's loaders."""

import threading

import numpy as np
import pytest

from support import PATIENCE_SECONDS, is_release, wait_until

pytestmark = pytest.mark.paddle
legacy = pytest.mark.paddle("1", "2")


def batches_of(*ids):
    return lambda: ([np.array([[value]], "int64")] for value in ids)


def generator_loader(job, iterable):
    ids = job.data("ids", [-1, 1], "int64")
    io = job.static.io if is_release("1") else job.paddle.base.io
    loader = io.DataLoader.from_generator([ids], 4, use_double_buffer=False, iterable=iterable)
    return loader, job.embedding(ids)


def run_epoch(job, loader, out):
    """Returns the number of steps that succeeded."""
    loader.start()
    steps = 0
    while job.step(None, out) is None:
        steps += 1
    loader.reset()
    return steps


@legacy
def test_an_iterable_loader(job):
    loader, out = generator_loader(job, iterable=True)
    loader.set_batch_generator(batches_of(1, 2, 10), places=job.cpu)
    job.start()
    counts = []
    for feed in loader:
        job.step(feed, out)
        counts.append(len(job.hazards))
    assert counts == [0, 0, 1]
    job.only("id-range")


@legacy
def test_a_started_loader(job, source_at):
    loader, out = generator_loader(job, iterable=False)
    job.start()
    loader.set_batch_generator(batches_of(1, 2, 3))
    assert run_epoch(job, loader, out) == 3
    assert job.hazards == []
    loader.set_batch_generator(batches_of(1, 10))
    assert run_epoch(job, loader, out) == 1
    assert source_at(job.only("id-range")["user_site"]) == "loader.start()"


def load_table(job, height):
    (table,) = job.program.global_block().all_parameters()
    weights = job.static.global_scope().find_var(table.name).get_tensor()
    weights.set(np.ones((height, 4), "float32"), job.cpu)


@legacy
def test_a_queued_batch_is_judged_by_the_table_that_its_step_finds(job):
    loader, out = generator_loader(job, iterable=False)
    loader.set_batch_generator(batches_of(9, 19, 20))
    job.start()
    loader.start()
    assert job.step(None, out) is None
    wait_until(lambda: loader.queue.size() == 2)
    load_table(job, 20)
    assert job.step(None, out) is None
    assert job.hazards == []
    assert job.step(None, out) is not None
    loader.reset()
    assert "from 0 to 19" in job.only("id-range")["evidence"]


@legacy
@pytest.mark.parametrize("last_id", [19, 20])
def test_a_batch_that_its_step_waits_for_is_judged_before_it_is_queued(job, monkeypatch, last_id):
    loader, out = generator_loader(job, iterable=False)
    is_running, run, seen = threading.Event(), job.executor._run_impl, []

    def late_batch():
        yield from batches_of(1)()  # Paddle 2 has no queue until the first step
        is_running.wait(PATIENCE_SECONDS)
        yield from batches_of(last_id)()

    def run_once_queued(**kwargs):
        is_running.set()
        wait_until(loader.queue.size)
        seen.append(len(job.hazards))
        return run(**kwargs)

    loader.set_batch_generator(late_batch)
    job.start()
    loader.start()
    job.step(None, out)
    load_table(job, 20)
    monkeypatch.setattr(job.executor, "_run_impl", run_once_queued)
    has_failed = job.step(None, out) is not None
    loader.reset()
    assert seen == [has_failed] == [last_id == 20]


@legacy
def test_a_queued_batch_that_no_step_takes_is_no_hazard(job):
    loader, out = generator_loader(job, iterable=False)
    loader.set_batch_generator(batches_of(1, 2, 10))
    job.start()
    for _ in range(2):
        loader.start()
        assert [job.step(None, out), job.step(None, out)] == [None, None]
        wait_until(loader.queue.size)
        loader.reset()
    assert job.hazards == []


@pytest.mark.paddle("1")
def test_each_device_takes_a_queued_batch(job):
    loader, out = generator_loader(job, iterable=False)
    loader.set_batch_generator(batches_of(1, 2, 3, 10))
    job.start()
    program = job.static.CompiledProgram(job.program).with_data_parallel(places=[job.cpu] * 2)
    loader.start()
    assert job.step(None, out, program) is None
    assert job.hazards == []
    job.step(None, out, program)
    loader.reset()
    job.only("id-range")


@pytest.mark.paddle("1")
def test_a_reader_that_is_reset_before_its_first_batch_is_not_empty(job):
    reader = job.ops.py_reader(4, [[-1, 1]], ["int64"])
    job.ops.read_file(reader)

    def late_batch():
        wait_until(lambda: reader.exited)
        yield from batches_of(1)()

    reader.decorate_tensor_provider(late_batch)
    job.start()
    reader.start()
    reader.reset()
    assert job.hazards == []


@pytest.mark.paddle("1")
def test_a_py_reader(job):
    reader = job.ops.py_reader(4, [[-1, 1]], ["int64"])
    out = job.embedding(job.ops.read_file(reader))
    reader.decorate_tensor_provider(batches_of(1, 10))
    job.start()
    assert run_epoch(job, reader, out) == 1
    job.only("id-range")


@legacy
def test_a_started_loaders_empty_batch(job):
    loader, out = generator_loader(job, iterable=False)
    out = job.ops.mean(out)
    loader.set_batch_generator(lambda: [[np.zeros((0, 1), "int64")]])
    job.start()
    run_epoch(job, loader, out)
    assert "no rows" in job.only("short-batch")["title"]


@legacy
@pytest.mark.parametrize("iterable", [False, True])
@pytest.mark.parametrize("batcher", ["loader", "paddle.batch"])
def test_a_generator_too_short_for_a_batch_is_reported_once(job, iterable, batcher):
    loader, out = generator_loader(job, iterable)
    samples = batches_of(1, 2, 3)
    if batcher == "loader":
        loader.set_sample_generator(samples, 4, drop_last=True, places=job.cpu)
    else:
        loader.set_sample_list_generator(job.paddle.batch(samples, 4, True), places=job.cpu)
    job.start()
    assert (len(list(loader)) if iterable else run_epoch(job, loader, out)) == 0
    assert "no batch" in job.only("short-batch")["title"]


@legacy
def test_fewer_batches_than_devices(job):
    loader, _ = generator_loader(job, iterable=True)
    loader.set_batch_generator(batches_of(1, 2, 3), places=[job.cpu] * 4)
    assert list(loader) == []
    job.only("short-batch")


@pytest.mark.paddle("2", "3")
def test_a_data_loader(job):
    class Ids(job.paddle.io.Dataset):
        def __len__(self):
            return 11

        def __getitem__(self, index):
            return [np.array([index], "int64")]

    ids = job.data("ids", [-1, 1], "int64")
    out = job.embedding(ids)
    job.start()
    loader = job.paddle.io.DataLoader(Ids(), [ids], job.cpu, return_list=False, batch_size=5)
    assert [job.step(feed, out) is None for feed in loader] == [True, True, False]
    job.only("id-range")
