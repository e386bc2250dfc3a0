import numpy as np
import pytest

from support import is_release

pytestmark = pytest.mark.paddle


def column(*ids):
    return np.array(ids, "int64").reshape(-1, 1)


@pytest.fixture
def ids(job):
    return job.data("ids", [-1, 1], "int64")


@pytest.mark.parametrize("bad", [-1, 10])
def test_a_bad_id_on_a_later_step_is_named_with_both_lines(job, ids, bad, source_at):
    out = job.embedding(ids)
    job.start()
    job.step({"ids": column(0, 9)}, out)
    assert job.hazards == []
    job.step({"ids": column(3, bad)}, out)
    hazard = job.only("id-range")
    assert f"'ids' holds the id {bad}," in hazard["title"]
    assert "from 0 to 9" in hazard["evidence"]
    assert hazard["culprit"][2] == "embedding"
    assert source_at(hazard["user_site"]).startswith("self.executor.run(")


def test_it_is_printed_once_and_counted(job, ids, capfd):
    out = job.embedding(ids)
    job.start()
    for _ in range(5):
        job.step({"ids": column(10)}, out)
    job.watch.flush()
    assert [record["count"] for record in job.emitted] == [1, 2, 4, 5]
    assert capfd.readouterr().err.count("hazard id-range") == 1


def test_it_is_emitted_before_the_op_runs(job, ids, monkeypatch):
    out = job.embedding(ids)
    seen = []
    inner = "_run_pir_impl" if is_release("3") else "_run_impl"
    monkeypatch.setattr(job.executor, inner, lambda **kwargs: seen.append(len(job.emitted)))
    job.step({"ids": column(-1)}, out)
    assert seen == [1]


@pytest.mark.parametrize("form", ["tensor", "lod", "list", "feed list", "strided", "int32"])
def test_every_form_of_feed(job, form):
    dtype = "int32" if form == "int32" else "int64"
    out = job.embedding(job.ops.cast(job.data("ids", [-1, 1], dtype), "int64"))
    job.start()

    def feed(array):
        return {
            "tensor": {"ids": job.tensor(array)},
            "lod": {"ids": job.tensor(array, [1, 2])},
            "list": {"ids": array.tolist()},
            "feed list": [{"ids": array}],
            "strided": {"ids": np.hstack([array, array + 99])[:, :1]},
            "int32": {"ids": array.astype("int32")},
        }[form]

    job.step(feed(column(1, 2, 9)), out)
    assert job.hazards == []
    bad = column(1, 2, 10)
    job.step(feed(bad), out)
    assert "3 ids, 1 out of range" in job.only("id-range")["evidence"]
    assert bad.tolist() == [[1], [2], [10]]


def test_ids_are_followed_through_ops_that_keep_them(job, ids):
    ops = job.ops
    kept = ops.unsqueeze(ops.reshape(ops.assign(ids), [-1]), [1])
    out = job.embedding(ops.concat([job.data("more", [-1, 1], "int64"), kept]))
    job.start()
    job.step({"ids": column(10), "more": column(1)}, out)
    assert "'ids'" in job.only("id-range")["title"]


@pytest.mark.parametrize("how", ["slice", "split"])
def test_each_column_is_checked_against_its_own_table(job, how):
    pairs = job.data("pairs", [-1, 2], "int64")
    small, large = job.ops.split(pairs, 2, 1) if how == "split" else (pairs[:, 0], pairs[:, 1])
    out = job.embedding(small, 10) + job.embedding(large, 100)
    job.start()
    assert job.step({"pairs": np.array([[9, 99]])}, out) is None
    assert job.hazards == []
    job.step({"pairs": np.array([[10, 99]])}, out)
    assert "the id 10," in job.only("id-range")["title"]


@pytest.mark.parametrize("in_place", [False, True])
def test_ids_that_the_graph_repairs_are_left_alone(job, ids, in_place):
    repaired = ids * ids
    if in_place:
        copy = job.ops.assign(ids)
        job.ops.assign(repaired, copy)
        repaired = copy
    out = job.embedding(repaired)
    job.start()
    assert job.step({"ids": column(-1, -2)}, out) is None
    assert job.hazards == []


def test_a_narrowing_cast_is_judged_by_its_result(job, ids):
    out = job.embedding(job.ops.cast(job.ops.cast(ids, "int32"), "int64"))
    job.start()
    assert job.step({"ids": column(2**32 + 1)}, out) is None
    assert job.hazards == []


def test_padding_idx_minus_one_is_the_last_row_not_the_id(job, ids):
    out = job.embedding(ids, padding_idx=-1)
    job.start()
    job.step({"ids": column(9)}, out)
    assert job.hazards == []
    job.step({"ids": column(-1)}, out)
    assert "padding_idx" in job.only("id-range")["advice"]


@pytest.mark.paddle("1")
def test_a_padding_id_beyond_the_table_is_legal(job, ids):
    out = job.embedding(ids, padding_idx=10)
    job.start()
    assert job.step({"ids": column(10)}, out) is None
    assert job.hazards == []


@pytest.mark.parametrize(
    ("index", "is_bad"), [(2, False), (3, True), (-1, not is_release("3")), (-4, True)]
)
def test_gather_takes_its_height_from_the_feed(job, index, is_bad):
    out = job.ops.gather(job.data("rows", [-1, 1]), job.data("index", [-1], "int32"))
    job.step({"rows": np.ones((3, 1), "float32"), "index": np.array([index], "int32")}, out)
    assert [hazard["rule"] for hazard in job.hazards] == ["id-range"] * is_bad


@pytest.mark.paddle("2", "3")
def test_gather_along_another_axis(job):
    out = job.ops.gather(job.data("x", [2, 5]) * 2, job.data("index", [-1], "int64"), axis=1)
    job.step({"x": np.ones((2, 5), "float32"), "index": np.array([4])}, out)
    assert job.hazards == []
    job.step({"x": np.ones((2, 5), "float32"), "index": np.array([5])}, out)
    assert "to 4 here" in job.only("id-range")["evidence"]


def test_a_lookup_added_after_the_first_step_is_checked(job, ids):
    job.step({"ids": column(10)}, ids + ids)
    out = job.embedding(ids)
    job.start()
    job.step({"ids": column(10)}, out)
    job.only("id-range")


@pytest.mark.paddle("1", "2")
def test_a_compiled_program(job, ids):
    out = job.embedding(ids)
    job.start()
    job.step({"ids": column(10)}, out, job.static.CompiledProgram(job.program))
    job.only("id-range")


@pytest.mark.paddle("2")
def test_a_hash_table_takes_any_id(job, ids, monkeypatch):
    out = job.static.nn.sparse_embedding(ids, [10, 4])
    monkeypatch.setattr(job.executor, "_run_impl", lambda **kwargs: None)
    job.step({"ids": column(2**40)}, out)
    assert job.hazards == []


@pytest.mark.paddle("3")
def test_an_embedding_that_scales_its_gradient(job, ids):
    out = job.embedding(ids, scale_grad_by_freq=True)
    job.start()
    job.step({"ids": column(-1)}, out)
    assert "the id -1," in job.only("id-range")["title"]


def test_a_tensor_that_a_loop_grows_is_not_held_to_its_declared_shape(job):
    ops, pad = job.ops, job.data("pad", [2, 4])
    loop = ops.while_loop if is_release("1") else job.static.nn.while_loop
    turns = ops.ones([1], "int64") * 3
    _, grown = loop(
        lambda turn, rows: turn < turns,
        lambda turn, rows: [turn + 1, ops.concat([rows, pad])],
        [ops.zeros([1], "int64"), pad * 1.0],
    )
    out = ops.gather(grown * 2, job.data("index", [-1], "int64"))
    assert job.step({"pad": np.ones((2, 4), "float32"), "index": np.array([7])}, out) is None
    assert job.hazards == []


@pytest.mark.paddle("1", "2")
def test_an_input_that_the_program_overwrites_is_not_held_to_its_fed_shape(job):
    rows = job.data("rows", [-1, 4])
    job.ops.assign(job.ops.concat([rows, rows]), rows)
    out = job.ops.gather(rows, job.data("index", [-1], "int64"))
    assert job.step({"rows": np.ones((2, 4), "float32"), "index": np.array([3])}, out) is None
    assert job.hazards == []


@pytest.mark.paddle("3")
def test_a_feed_larger_than_declared_makes_larger_tensors(job):
    out = job.ops.gather(job.data("x", [2, 4]) * 2, job.data("index", [-1], "int64"))
    assert job.step({"x": np.ones((8, 4), "float32"), "index": np.array([7])}, out) is None
    assert job.hazards == []


def test_a_table_is_as_high_as_the_weights_that_were_loaded(job, ids):
    out = job.embedding(ids)
    job.start()
    (table,) = job.program.global_block().all_parameters()
    weights = job.static.global_scope().find_var(table.name).get_tensor()
    weights.set(np.ones((20, 4), "float32"), job.cpu)
    assert job.step({"ids": column(19)}, out) is None
    assert job.hazards == []
    job.step({"ids": column(20)}, out)
    assert "from 0 to 19" in job.only("id-range")["evidence"]


def test_what_is_computed_from_a_loaded_table_is_as_high_as_that(job):
    create = job.ops.create_parameter if is_release("1") else job.static.create_parameter
    table = create([10, 4], "float32")
    out = job.ops.gather(table * 2, job.data("index", [-1], "int64"))
    job.start()
    weights = job.static.global_scope().find_var(table.name).get_tensor()
    weights.set(np.ones((20, 4), "float32"), job.cpu)
    assert job.step({"index": np.array([19])}, out) is None
    assert job.hazards == []


@pytest.mark.paddle("3")
def test_a_feed_wider_than_declared_is_split_elsewhere(job):
    large, small = job.ops.split(job.data("pairs", [-1, 2], "int64"), 2, 1)
    out = job.embedding(small, 10) + job.embedding(large, 100)
    job.start()
    assert job.step({"pairs": np.array([[99, 99, 9, 9]])}, out) is None
    assert job.hazards == []


@pytest.mark.paddle("1")  # later executors go on with the program as it was
def test_an_edit_that_keeps_the_number_of_ops_is_seen_before_an_accusation(job, ids):
    repaired = ids * ids
    out = job.embedding(ids)
    job.start()
    job.step({"ids": column(1)}, out)
    job.program.global_block().ops[-1]._rename_input(ids.name, repaired.name)
    job.program.desc.flush()
    assert job.step({"ids": column(-2)}, out) is None
    assert job.hazards == []


@pytest.mark.paddle("2", "3")
def test_a_head_is_checked_unless_paddle_prunes_it(job, ids):
    wanted, _ = job.embedding(ids), job.embedding(job.data("tags", [-1, 1], "int64"))
    job.start()
    has_failed = job.step({"ids": column(1), "tags": column(99)}, wanted, use_prune=True)
    assert len(job.hazards) == bool(has_failed) == is_release("3")
    job.step({"ids": column(10), "tags": column(1)}, wanted, use_prune=True)
    assert "'ids'" in job.hazards[-1]["title"]


@pytest.mark.paddle("2")
def test_fetching_an_optimizers_ops_prunes_too(job, ids):
    job.embedding(job.data("tags", [-1, 1], "int64"))
    update = job.sgd().minimize(job.ops.mean(job.embedding(ids)))
    job.start()
    assert job.step({"ids": column(1), "tags": column(99)}, update) is None
    assert job.hazards == []
