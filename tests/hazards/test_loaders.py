"""Ids and batches that reach the program through Paddle's loaders."""

import numpy as np
import pytest

from support import is_release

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
