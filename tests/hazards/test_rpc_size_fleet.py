"""Fleet only rewrites the program here. No server is started, and nothing connects."""

import ctypes

import numpy as np
import pytest

pytestmark = pytest.mark.paddle("2")

WIDTH = 4096
DEFAULT_LIMIT = 64 * 2**20
# This client opens no socket.
LOCAL_CLIENT = 'server_param{downpour_server_param{service_param{client_class:"PsLocalClient"}}}'


@pytest.fixture
def start_worker(job):
    """Starts a worker as `fleet.init_worker` does, with brpc's own limit or another."""
    library = ctypes.CDLL(job.paddle.base.libpaddle.__file__)
    flag = ctypes.c_uint64.in_dll(library, "_ZN4brpc5fLU6419FLAGS_max_body_sizeE")

    def start(limit):
        flag.value = limit
        job.core.DistFleetWrapper().init_worker(LOCAL_CLIENT, [], 0)

    assert flag.value == DEFAULT_LIMIT
    yield start
    flag.value = DEFAULT_LIMIT


@pytest.fixture
def minimize(job, monkeypatch, tmp_path):
    from paddle.distributed import fleet

    monkeypatch.setenv("FLAGS_LAUNCH_BARRIER", "0")  # or it would wait for the servers
    monkeypatch.setattr(job.executor, "_run_impl", lambda **kwargs: None)
    monkeypatch.chdir(tmp_path)  # Fleet writes its programs out
    field = fleet.DistributedStrategy().strategy.DESCRIPTOR.fields[0]
    if not hasattr(field, "label"):  # Fleet needs it, and new releases of protobuf lack it
        label = property(lambda field: 3 if field.is_repeated else 1)
        monkeypatch.setattr(type(field), "label", label, raising=False)

    def minimize(out, servers):
        endpoints = [f"127.0.0.1:{6170 + index}" for index in range(servers)]
        role = fleet.UserDefinedRoleMaker(
            current_id=0, role=fleet.Role.WORKER, worker_num=1, server_endpoints=endpoints
        )
        strategy = fleet.DistributedStrategy()
        strategy.a_sync = True
        cluster = fleet.Fleet()
        cluster.init(role)
        cluster.distributed_optimizer(job.sgd(), strategy).minimize(job.ops.mean(out))

    return minimize


@pytest.mark.parametrize(
    ("servers", "limit", "is_over"),
    [(1, DEFAULT_LIMIT, True), (2, 10**8, True), (2, 2 * 10**8, False), (1, 10**9, False)],
)
def test_all_dense_gradients_travel_together(job, minimize, start_worker, servers, limit, is_over):
    hidden = job.static.nn.fc(job.data("x", [-1, WIDTH]), 10_000)
    minimize(job.static.nn.fc(hidden, WIDTH), servers)  # 328 MB
    start_worker(limit)
    assert [f"{limit:,}" in hazard["evidence"] for hazard in job.hazards] == [True] * is_over


def test_with_no_worker_a_large_block_is_only_noted(job, minimize):
    notes = []
    job.hooks.note = notes.append
    minimize(job.static.nn.fc(job.data("x", [-1, WIDTH]), 20_000), servers=1)
    job.watch.flush()
    assert job.hazards == []
    assert ["no worker was started" in note for note in notes] == [True]


@pytest.mark.parametrize("limit", [DEFAULT_LIMIT, 10**9])
def test_a_hash_table_sends_each_distinct_id_once(job, minimize, start_worker, limit):
    rows = job.static.nn.sparse_embedding(job.data("ids", [-1, 1], "int64"), [10, WIDTH])
    minimize(job.static.nn.fc(rows, 1), servers=1)
    start_worker(limit)
    ids = np.arange(-(-limit // (WIDTH * 4))).reshape(-1, 1)
    job.executor.run(feed={"ids": ids // 2})
    assert job.hazards == []
    job.executor.run(feed={"ids": ids})
    assert "distinct id" in job.only("rpc-size")["evidence"]
