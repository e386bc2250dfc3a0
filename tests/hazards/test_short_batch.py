import numpy as np
import pytest

from support import is_release

pytestmark = pytest.mark.paddle


def rows(count):
    return np.ones((count, 3), "float32")


@pytest.fixture
def loss(job):
    loss = job.ops.mean(job.dense(job.data("x", [-1, 3])))
    job.sgd().minimize(loss)
    job.start()
    return loss


@pytest.fixture
def four_devices(job, loss):
    compiled = job.static.CompiledProgram(job.program)
    return compiled.with_data_parallel(loss_name=loss.name, places=[job.cpu] * 4)


@pytest.mark.parametrize("as_tensor", [False, True])
def test_a_batch_of_no_rows(job, loss, as_tensor):
    job.step({"x": rows(1)}, loss)
    assert job.hazards == []
    job.step({"x": job.tensor(rows(0)) if as_tensor else rows(0)}, loss)
    assert "[0, 3]" in job.only("short-batch")["evidence"]


@pytest.mark.parametrize("declared", [-1, 2])
def test_one_empty_input_beside_a_full_one_is_no_empty_batch(job, declared):
    out = job.ops.concat([job.data("cache", [-1, 3]), job.data("x", [declared, 3])])
    assert job.step({"cache": rows(0), "x": rows(2)}, out) is None
    assert job.hazards == []


def test_a_decoders_one_token_is_a_batch(job):
    past, token = job.data("past", [-1, 3]), job.embedding(job.data("token", [1], "int64"))
    job.ops.assign(past)
    job.start()
    assert job.step({"past": rows(0), "token": np.array([1])}, token) is None
    assert job.hazards == []


def test_a_cache_that_the_program_extends_may_begin_empty(job):
    state = job.ops.reshape(job.data("state", [3]), [1, 3])
    out = job.ops.concat([job.data("cache", [-1, 3]), state])
    assert job.step({"cache": rows(0), "state": rows(1)[0]}, out) is None
    assert job.hazards == []


def guarded_mean(job, x):
    ops, size = job.ops, job.ops.cast(job.ops.shape(x)[0], "int32")
    cond = ops.cond if is_release("1") else job.static.nn.cond
    has_rows = size > ops.zeros([1], "int32")
    return cond(has_rows, lambda: ops.reshape(ops.mean(x), [1]), lambda: ops.zeros([1], "float32"))


USES = {
    "scaled": lambda job, x: job.ops.tanh(x * 2),
    "dense": lambda job, x: job.dense(job.ops.tanh(x)),
    "mean": lambda job, x: job.ops.mean(job.ops.tanh(x)),
    "guarded": guarded_mean,
    "extended": lambda job, x: job.ops.mean(
        job.ops.concat([job.ops.tanh(x), job.ops.ones([1, 3], "float32")])
    ),
}


@pytest.mark.parametrize("use", USES)
def test_an_empty_batch_is_accused_only_where_it_does_harm(job, use):
    out = USES[use](job, job.data("x", [-1, 3]))
    job.start()
    try:
        (result,) = job.executor.run(feed={"x": rows(0)}, fetch_list=[out])
        is_harmed = result is not None and np.isnan(result).any()
    except Exception:
        is_harmed = True
    assert [hazard["rule"] for hazard in job.hazards] == ["short-batch"] * int(is_harmed)


@pytest.mark.paddle("1", "2")
def test_features_that_are_joined_side_by_side_may_not_be_empty(job, monkeypatch):
    monkeypatch.setattr(job.executor, "_run_impl", lambda **kwargs: None)  # or it may crash
    out = job.ops.concat([job.data("x", [-1, 3]), job.data("y", [-1, 3])], 1)
    job.step({"x": rows(0), "y": rows(0)}, out)
    job.only("short-batch")


def test_an_input_of_fixed_size_does_not_hide_an_empty_batch(job):
    out = job.ops.mean(job.data("x", [-1, 3]) * job.data("scale", [1]))
    job.step({"scale": np.ones(1, "float32"), "x": rows(0)}, out)
    job.only("short-batch")


@pytest.mark.paddle("1")
class TestSeveralDevices:
    def test_fewer_samples_than_devices(self, job, loss, four_devices):
        for samples in (8, 7, 4):
            assert job.step({"x": rows(samples)}, loss, four_devices) is None
        assert job.hazards == []
        assert job.step({"x": rows(3)}, loss, four_devices) is not None
        assert "3 samples leaves 1 of 4 devices" in job.only("short-batch")["title"]

    @pytest.mark.parametrize("samples", [5, 6, 9, 10])
    def test_an_uneven_batch_is_accused_only_where_it_fails(self, job, loss, four_devices, samples):
        has_failed = job.step({"x": rows(samples)}, loss, four_devices) is not None
        assert len(job.hazards) == has_failed

    def test_an_empty_input_goes_to_every_device(self, job):
        out = job.ops.concat([job.data("x", [-1, 3]), job.data("boxes", [-1, 3])])
        program = job.static.CompiledProgram(job.program).with_data_parallel(places=[job.cpu] * 2)
        assert job.step({"x": rows(4), "boxes": rows(0)}, out, program) is None
        assert job.hazards == []

    def test_a_lod_tensor_is_split_by_sequences(self, job, loss, four_devices):
        assert job.step({"x": job.tensor(rows(8), [4, 4])}, loss, four_devices) is not None
        assert "2 samples" in job.only("short-batch")["title"]

    @pytest.mark.parametrize("sizes", [[1, 1, 1], [1, 1, 1, 0]])
    def test_a_feed_list(self, job, loss, four_devices, sizes):
        assert job.step([{"x": rows(1)}] * 4, loss, four_devices) is None
        assert job.hazards == []
        job.step([{"x": rows(size)} for size in sizes], loss, four_devices)
        job.only("short-batch")

    def test_a_persistable_input_is_not_split(self, job, loss, four_devices):
        rate = next(name for name in job.program.global_block().vars if "learning_rate" in name)
        assert job.step({"x": rows(4), rate: np.zeros(1, "float32")}, loss, four_devices) is None
        assert job.hazards == []

    def test_the_devices_of_a_parallel_executor_come_from_the_environment(
        self, job, loss, monkeypatch
    ):
        monkeypatch.setenv("CPU_NUM", "2")
        executor = job.static.ParallelExecutor(False, loss.name)
        with pytest.raises(job.core.EnforceNotMet):
            executor.run([loss.name], {"x": rows(1)})
        assert "1 of 2 devices" in job.only("short-batch")["title"]

    @pytest.mark.parametrize("is_skipped", [True, False])
    def test_a_short_last_batch_is_reported_only_if_it_is_fed(
        self, job, loss, four_devices, is_skipped
    ):
        for batch in job.paddle.batch(lambda: iter(list(rows(19))), 8)():
            assert job.hazards == []
            if len(batch) == 8 or not is_skipped:
                job.step({"x": np.array(batch)}, loss, four_devices)
        assert len(job.hazards) == (not is_skipped)


class TestBatchReaders:
    @pytest.mark.parametrize("has_length", [False, True])
    def test_too_few_samples_for_one_batch(self, job, has_length, source_at):
        def reader():
            return [1, 2, 3] if has_length else (sample for sample in [1, 2, 3])

        assert list(job.paddle.batch(reader, 2, drop_last=True)()) == [[1, 2]]
        assert list(job.paddle.batch(reader, batch_size=4)()) == [[1, 2, 3]]
        assert job.hazards == []
        batches = job.paddle.batch(reader, 4, drop_last=True)
        assert list(batches()) == []
        hazard = job.only("short-batch")
        assert source_at(hazard["culprit"]).startswith("batches = ")
        assert ("3 samples" in hazard["evidence"]) == has_length

    def test_a_stream_that_has_run_dry_is_no_hazard(self, job):
        stream = iter([1, 2])
        batches = job.paddle.batch(lambda: stream, 2)
        assert [list(batches()), list(batches())] == [[[1, 2]], []]
        assert job.hazards == []

    def test_a_readers_error_shows_none_of_our_frames(self, job):
        with pytest.raises(ZeroDivisionError) as raised:
            next(job.paddle.batch(lambda: 1 / 0, 2)())
        assert not [entry for entry in raised.traceback if "_hooks" in str(entry.path)]


@pytest.mark.paddle("2", "3")
class TestSamplers:
    @pytest.fixture
    def dataset(self, job):
        class Five(job.paddle.io.Dataset):
            def __len__(self):
                return 5

            def __getitem__(self, index):
                return [rows(1)[0]]

        return Five()

    def test_a_loader_is_judged_when_a_pass_begins(self, job, dataset):
        loader = job.paddle.io.DataLoader(dataset, batch_size=8, drop_last=True)
        assert sum(1 for _ in job.paddle.io.DataLoader(dataset, batch_size=8)) == 1
        assert job.hazards == []
        assert sum(1 for _ in loader) == 0
        assert "5 samples" in job.only("short-batch")["evidence"]

    def test_a_data_set_may_grow_before_its_first_pass(self, job, dataset):
        loader = job.paddle.io.DataLoader(dataset, batch_size=8, drop_last=True)
        type(dataset).__len__ = lambda self: 8
        assert sum(1 for _ in loader) == 1
        assert job.hazards == []

    def test_a_distributed_sampler_counts_one_ranks_samples(self, job, dataset):
        sampler = job.paddle.io.DistributedBatchSampler
        assert len(list(sampler(dataset, 3, num_replicas=2, rank=0, drop_last=True))) == 1
        assert job.hazards == []
        assert list(sampler(dataset, 4, num_replicas=2, rank=0, drop_last=True)) == []
        assert "3 samples" in job.only("short-batch")["evidence"]

    @pytest.mark.parametrize("batches", [[], [[0, 1]]])
    def test_the_users_sampler_is_watched_but_never_asked(self, job, dataset, batches):
        class Sampler(job.paddle.io.BatchSampler):
            def __iter__(self):
                return iter(batches)

            def __len__(self):
                pytest.fail("counting may draw samples")

        loader = job.paddle.io.DataLoader(dataset, batch_sampler=Sampler(dataset, batch_size=8))
        assert sum(1 for _ in loader) == len(batches)
        assert len(job.hazards) == (not batches)
