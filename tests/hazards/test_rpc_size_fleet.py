"""Fleet only rewrites the program here. No server is started, and nothing connects."""

import numpy as np
import pytest

pytestmark = pytest.mark.paddle("2")

WIDTH = 4096
FATAL_ROWS = -(-314_217_728 // (WIDTH * 4))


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


@pytest.mark.parametrize(("servers", "is_over"), [(1, True), (2, False)])
def test_all_dense_gradients_travel_together(job, minimize, servers, is_over):
    hidden = job.static.nn.fc(job.data("x", [-1, WIDTH]), FATAL_ROWS // 2 + 1)
    minimize(job.static.nn.fc(hidden, WIDTH), servers)
    assert [hazard["rule"] for hazard in job.hazards] == ["rpc-size"] * is_over


def test_a_hash_table_sends_each_distinct_id_once(job, minimize):
    rows = job.static.nn.sparse_embedding(job.data("ids", [-1, 1], "int64"), [10, WIDTH])
    minimize(job.static.nn.fc(rows, 1), servers=1)
    ids = np.arange(FATAL_ROWS).reshape(-1, 1)
    job.executor.run(feed={"ids": ids // 2})
    assert job.hazards == []
    job.executor.run(feed={"ids": ids})
    assert "distinct id" in job.only("rpc-size")["evidence"]
