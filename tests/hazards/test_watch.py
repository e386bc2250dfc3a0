"""The checks leave the job as it was."""

import gc
import weakref

import numpy as np
import pytest

from paddle_compile_hooks.record.hazards import id_range
from paddle_compile_hooks.record.hazards.plans import Plan
from paddle_compile_hooks.runtime import faults

pytestmark = pytest.mark.paddle

BAD = {"ids": np.array([[10]])}


@pytest.fixture
def out(job):
    out = job.embedding(job.data("ids", [-1, 1], "int64"))
    job.start()
    return out


def test_undo_puts_back_paddles_own_functions(job):
    def functions():
        return vars(job.static.Executor)["run"], job.paddle.batch

    wrapped = functions()
    job.uninstall()
    assert functions() == tuple(wrapper.__wrapped__ for wrapper in wrapped)


def test_a_wrapper_that_outlives_the_watch_is_inert(job, out):
    job.executor.run = job.executor.run
    job.uninstall()
    job.step(BAD, out)
    assert job.emitted == []


def test_a_program_is_planned_once(job, out, monkeypatch):
    graphs = []
    monkeypatch.setattr(id_range, "find_lookups", lambda graph: graphs.append(graph) or [])
    for _ in range(3):
        job.step({"ids": np.array([[1]])}, out)
    assert len(graphs) == 1


def test_only_an_unusual_step_is_looked_at_closely(job, out, monkeypatch):
    job.step({"ids": np.array([[1]])}, out)
    examined = []
    monkeypatch.setattr(Plan, "check_step", lambda plan, *args: examined.append(args[-1]))
    for feed in ({"ids": np.array([[2]])}, BAD, {"ids": np.array([[3]])}):
        job.step(feed, out)
    assert [feed is BAD for feed in examined] == [True]


def test_no_program_is_kept_alive(job, monkeypatch):
    for inner in ("_run_impl", "_run_pir_impl"):  # Paddle's own cache would keep it
        monkeypatch.setattr(job.executor, inner, lambda **kwargs: None, raising=False)
    program = job.static.Program()
    with job.static.program_guard(program, job.static.Program()):
        job.ops.gather(job.data("rows", [3, 1]), job.data("ids", [-1, 1], "int64"))
    job.executor.run(program, BAD)
    job.only("id-range")
    reference = weakref.ref(program)
    del program
    gc.collect()
    assert reference() is None


def test_a_fault_in_a_check_costs_a_warning_and_not_the_step(job, out, monkeypatch, capfd):
    faults.listeners.clear()
    monkeypatch.setattr(id_range, "all_fit", lambda *args: 1 / 0)
    assert job.step({"ids": np.array([[1]])}, out) is None
    assert "ZeroDivisionError" in capfd.readouterr().err


@pytest.mark.parametrize("feed", [3, [3], {"ids": None}, {"ids": "text"}, {"ids": [[1], [1, 2]]}])
def test_a_malformed_feed_gets_paddles_own_error(job, out, feed):
    assert job.step(feed, out) is not None
    assert job.hazards == []


def test_a_malformed_program_gets_paddles_own_error(job, out):
    assert job.step(BAD, out, program="main") is not None
    assert job.hazards == []
