"""The executor's stages, first calls and shape inference, as the C++ layer times them."""

import json
import time

import numpy
import pytest

from paddle_compile_hooks.record import session, stages
from paddle_compile_hooks.runtime.cpp import library, slots
from paddle_compile_hooks.shared import records
from profiler.reports import summary
from support import is_release

pytestmark = pytest.mark.paddle("2.6", "3")
PIR = is_release("3")
BUILDING = "BuildInstruction" if PIR else "BuildOpFuncList"
ORDERING = "PirDependencyBuilder::Build" if PIR else "DependencyBuilder::Build"
FEED = {"x": numpy.ones((2, 4), "float32")}


def trainer(graph):
    x = graph.static.data("x", [2, 4])
    loss = graph.ops.mean(graph.dense(x, 4) * x)
    graph.clipped_adam(0.1, 1.0).minimize(loss)
    executor = graph.static.Executor(graph.CPU)
    executor.run(graph.startup)
    return lambda: executor.run(graph.main, feed=FEED, fetch_list=[loss])


def written():
    with open(f"{session.current.folder}/{records.CPP_FILE}") as file:
        return [json.loads(line) for line in file]


def builds(seen):
    """On 2.6, SOT uses the executor of PIR."""
    return [s for s in seen.build.process.spans if s.label in (BUILDING, "BuildInstruction")]


def test_a_first_run_is_split_into_its_stages(graph, record):
    with record() as seen:
        trainer(graph)()

    passes = summary.summary(seen.profile)["passes"]
    calls = {each["name"]: each["calls"] for each in passes}
    assert calls[BUILDING] == 2  # the startup program's, and the main one's
    assert {ORDERING, "inplace_pass" if PIR else "buffer_shared_inplace_pass"} <= set(calls)
    seconds = [each["seconds"] for each in passes]
    assert seconds == sorted(seconds, reverse=True) and min(seconds) > 0
    assert {(span.phase, span.site.function) for span in builds(seen)} == {
        ("executor", "trainer"),
        ("executor", "<lambda>"),
    }
    in_flame = {frame for sample in seen.build.samples for frame in sample.stack}
    assert ORDERING in {frame.function for frame in in_flame}


def test_steps_do_not_reach_the_layer(graph, record):
    with record():
        step = trainer(graph)
        step()
        step()
        before = written()
        for _ in range(5):
            step()
        assert written() == before != []


def test_nor_do_eager_steps(eager, record):
    net, x = eager.nn.Linear(4, 4), eager.ones([2, 4])
    with record() as seen:
        net(x).mean().backward()
        assert written() == []

    assert summary.summary(seen.profile)["passes"] == []
    assert seen.build.compile_seconds == 0


@pytest.mark.paddle("3")
def test_each_op_has_its_own_infer_shape_time(graph, record):
    with record() as seen:
        trainer(graph)()

    ops = [op for op in seen.build.ops if op.type in ("pd_op.multiply", "pd_op.matmul_grad")]
    assert len(ops) > 2
    assert all(0 < op.infer_shape_seconds <= op.build_seconds for op in ops)
    assert not seen.build.infer_shape_estimated
    total = sum(op.infer_shape_seconds or 0 for op in seen.build.ops)
    assert seen.build.infer_shape_seconds == pytest.approx(total)


@pytest.mark.paddle("3")
def test_without_the_layer_nothing_of_it_is_claimed(graph, record):
    with record(cpp=False) as seen:
        trainer(graph)()

    report = summary.summary(seen.profile)
    assert (report["passes"], report["infer_shape_seconds"]) == (None, None)
    assert report["phases"]["executor"] > 0


@pytest.mark.parametrize("full_graph", [True, False])
def test_the_first_forward_and_backward_compile_and_later_ones_do_not(eager, record, full_graph):
    from cpp.served import IMAGE, convnet

    net, x = eager.jit.to_static(convnet(), full_graph=full_graph), eager.to_tensor(IMAGE)
    with record() as seen:
        loss = net(x).mean()
        forward = len(written())
        loss.backward()
        both = written()
        net(x).mean().backward()
        assert 0 < forward < len(both) == len(written())
        time.sleep(0.05)

    last = max(span.end for span in seen.build.process.spans)
    assert len(builds(seen)) == 2
    assert seen.build.ledger.compiling[-1].end <= last < seen.build.process.end - 0.05
    for span in seen.build.process.spans:
        if span.label.endswith("DependencyBuilder::Build"):
            assert {each.is_compile_time for each in seen.build.ledger.within([span])} == {True}


def test_the_first_call_of_a_loaded_model_compiles(eager, record, tmp_path):
    from cpp.served import IMAGE, export

    path = export(tmp_path / "net")
    with record() as seen, eager.no_grad():
        net = eager.jit.load(path)
        net.eval()
        for _ in range(3):
            net(eager.to_tensor(IMAGE))

    # Paddle 3.0 gives a loaded program a new id for each call, and so compiles it each time.
    assert len(builds(seen)) == (3 if is_release("3.0") else 1)
    assert set(seen.build.phases) >= {"to_static", "executor"}


def test_disable_restores_every_slot(graph, record):
    names = [name for stage in stages.STAGES for name in slots.overloads_of(stage.function)]
    names += slots.names_with(stages.INFER_META) if PIR else []
    before = [slots.slot(name).value for name in names]
    with record():
        during = [slots.slot(name).value for name in names]

    assert sum(old != new for old, new in zip(before, during)) > (500 if PIR else 10)
    assert [slots.slot(name).value for name in names] == before


LACKS = {
    "no C++ layer; install again": (library, "FILE", library.FILE.with_name("absent.so")),
    "will not load": (library, "FILE", library.FILE.with_name("library.py")),
    "not aarch64": (library.platform, "machine", lambda: "aarch64"),
    "cannot be timed: pir::Gone": (
        stages,
        "STAGES",
        (stages.Stage("pir::Gone", ("",), ""), *stages.STAGES),
    ),
}


@pytest.mark.parametrize("lack", LACKS)
def test_one_note_says_what_is_not_measured(graph, tmp_path, monkeypatch, lack):
    import profiler
    from support import faults_in

    monkeypatch.setattr(*LACKS[lack])
    library.load.cache_clear()
    with profiler.profile(tmp_path, quiet=True):
        trainer(graph)()

    report = json.loads((tmp_path / "report.json").read_text())
    (note,) = faults_in(report["notes"])
    assert lack in note
    assert report["ops"]["total"] > 10 and report["phases"]["executor"] > 0
    assert (BUILDING in str(report["passes"])) == ("Gone" in lack)
