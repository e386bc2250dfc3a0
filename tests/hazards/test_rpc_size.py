"""Programs are only transpiled. No server is started, and nothing connects."""

import numpy as np
import pytest

pytestmark = pytest.mark.paddle("1")

LIMIT = 2_147_483_647
WIDTH = 4096
FATAL_ROWS = -(-LIMIT // (WIDTH * 4))


def lookup(job, shape, height=64, name="ids", is_sparse=True):
    ids = job.data(name, [*shape, 1], "int64")
    return job.ops.mean(job.ops.embedding(ids, [height, WIDTH], is_sparse, param_attr="table"))


def transpile(job, loss, servers=1, trainers=1, **settings):
    job.sgd().minimize(loss)
    config = job.static.DistributeTranspilerConfig()
    for name, value in settings.items():
        setattr(config, name, value)
    endpoints = ",".join(f"127.0.0.1:{6170 + index}" for index in range(servers))
    job.static.DistributeTranspiler(config).transpile(
        0, pservers=endpoints, trainers=trainers, sync_mode=config.sync_mode
    )


@pytest.fixture
def feed(job, monkeypatch):
    """Stops a step short of running, as its ops would connect."""
    monkeypatch.setattr(job.executor, "_run_impl", lambda **kwargs: None)
    return lambda ids: job.executor.run(feed={"ids": np.reshape(ids, (-1, 1))})


@pytest.mark.parametrize(
    ("ids", "servers", "is_over"),
    [
        (FATAL_ROWS, 1, True),
        (FATAL_ROWS - 1, 1, False),
        (FATAL_ROWS * 2, 2, True),
        (FATAL_ROWS * 2, 3, False),
    ],
)
def test_a_sparse_gradient_has_a_row_for_each_id(job, ids, servers, is_over):
    transpile(job, lookup(job, [ids]), servers, trainers=2)
    assert len(job.hazards) == is_over
    if is_over:
        hazard = job.only("rpc-size")
        assert "table@GRAD" in hazard["title"]
        assert f"{FATAL_ROWS * WIDTH * 4:,} bytes" in hazard["evidence"]
        assert hazard["culprit"][2] == "lookup"


def test_clipping_renames_the_gradient_but_keeps_its_rows(job):
    loss = lookup(job, [FATAL_ROWS])
    job.static.clip.set_gradient_clip(job.static.clip.GradientClipByGlobalNorm(1.0))
    transpile(job, loss)
    job.only("rpc-size")


def test_a_sum_merges_the_rows(job):
    transpile(job, lookup(job, [FATAL_ROWS]) + lookup(job, [FATAL_ROWS], name="more"))
    assert job.hazards == []


def test_the_communicator_merges_the_rows(job):
    transpile(job, lookup(job, [FATAL_ROWS * 2]), 2, sync_mode=False, runtime_split_send_recv=True)
    assert job.hazards == []


@pytest.mark.parametrize(
    "settings", [{}, {"sync_mode": False, "runtime_split_send_recv": True}], ids=["ops", "sections"]
)
@pytest.mark.parametrize(("servers", "is_over"), [(1, True), (2, True), (3, False)])
def test_a_dense_block_is_measured_after_splitting(job, servers, is_over, settings):
    transpile(job, lookup(job, [2], FATAL_ROWS * 2, is_sparse=False), servers, **settings)
    assert len(job.hazards) == is_over
    if is_over:
        assert job.only("rpc-size")["culprit"][2] == "lookup"


@pytest.mark.paddle("1.7")
def test_a_table_that_is_received_whole(job):
    ids = job.data("ids", [2], "int64")
    transpile(job, job.ops.mean(job.static.embedding(ids, [FATAL_ROWS, WIDTH], is_sparse=True)))
    assert "too large to receive" in job.only("rpc-size")["title"]


def test_a_table_that_stays_on_the_server_may_be_large(job):
    transpile(job, lookup(job, [2], FATAL_ROWS * 2))
    assert job.hazards == []


def test_the_threshold_is_stated_until_the_feed_settles_it(job, feed, capfd):
    transpile(job, lookup(job, [-1]))
    assert f"at {FATAL_ROWS:,} ids" in capfd.readouterr().err
    feed(np.zeros(FATAL_ROWS - 1, "int64"))
    assert job.hazards == []
    feed(np.zeros(FATAL_ROWS, "int64"))
    job.only("rpc-size")


def test_fed_ids_are_counted_for_each_server(job, feed):
    transpile(job, lookup(job, [-1]), servers=2)
    feed(np.arange(FATAL_ROWS) % 64)
    assert job.hazards == []
    feed(np.arange(FATAL_ROWS) % 32)
    job.only("rpc-size")


def transpile_samples_of(job, per_sample):
    ids = job.data("ids", [-1, per_sample], "int64")
    transpile(job, job.ops.mean(job.embedding(ids, width=WIDTH, is_sparse=True)))


@pytest.mark.parametrize(
    ("per_sample", "is_fed", "is_noted"),
    [(FATAL_ROWS // 50, False, True), (FATAL_ROWS // 50, True, False), (4, False, False)],
)
def test_a_low_threshold_that_no_feed_settled_is_only_noted(
    job, feed, per_sample, is_fed, is_noted
):
    notes = []
    job.hooks.note = notes.append
    transpile_samples_of(job, per_sample)
    if is_fed:
        feed(np.zeros(per_sample, "int64"))
    job.watch.flush()
    assert job.hazards == []
    assert ["A batch of 51 reaches" in note for note in notes] == [True] * is_noted


@pytest.mark.parametrize(("batch_size", "is_over"), [(50, False), (51, True)])
def test_a_data_set_is_judged_by_its_batch_size(job, monkeypatch, batch_size, is_over):
    monkeypatch.setattr(job.executor, "_run_from_dataset", lambda *args, **kwargs: None)
    transpile_samples_of(job, FATAL_ROWS // 50)
    dataset = job.static.DatasetFactory().create_dataset()
    dataset.set_batch_size(batch_size)
    job.executor.train_from_dataset(job.program, dataset)
    job.watch.flush()
    assert [hazard["rule"] for hazard in job.hazards] == ["rpc-size"] * is_over
