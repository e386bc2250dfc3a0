"""A cached predictor is like Paddle's own. One that cannot be is made as usual, and says why."""

import concurrent.futures
import sys
import types
from pathlib import Path

import numpy
import paddle
import pytest
from paddle import nn

from cache import zoo
from cache.trial import FIRST, bare, cached, said
from cpp import served
from paddle_compile_hooks.accelerate import verification
from paddle_compile_hooks.accelerate.cache import admission, entries, legacy, pir, store

pytestmark = pytest.mark.paddle("2.6", "3")

Config = paddle.inference.Config


def readable_settings(config):
    names = filter(admission.HARMLESS.fullmatch, admission.methods_of(Config))
    need_a_device = "fraction_of_gpu_memory_for_pool", "to_native_config"  # in a GPU wheel
    values = {name: getattr(config, name)() for name in names if name not in need_a_device}
    return {name: value for name, value in values.items() if isinstance(value, (int, str, float))}


def test_a_miss_and_a_hit_say_nothing(cache, model, capfd):
    assert [cache.start(model)[1] for _ in range(2)] == [FIRST, "hit"]
    assert said(capfd) == []


def test_a_clone_works_after_the_entry_and_its_predictor_have_gone(cache, model):
    cache.start(model)
    predictor = paddle.inference.create_predictor(served.config_of(model))
    assert cache.outcome == "hit"
    cache.entries()[0].unlink()

    clone = predictor.clone()
    del predictor

    assert served.predict(clone).tobytes() == bare(model)


def test_the_config_is_left_as_paddle_leaves_it(tmp_path, model):
    def use():
        config = served.config_of(model)
        paddle.inference.create_predictor(config)
        with pytest.raises(ValueError) as again:
            paddle.inference.create_predictor(config)
        return readable_settings(config), config.pass_builder().all_passes(), str(again.value)

    expected = use()
    with cached(tmp_path / "cache"):
        assert [use(), use()] == [expected, expected]


@pytest.mark.parametrize("fault", ["missing", "cut short"])
def test_a_bad_model_raises_paddles_own_error(tmp_path, model, capfd, fault):
    def error():
        with pytest.raises(Exception) as raised:
            paddle.inference.create_predictor(served.config_of(model))
        return raised.type, str(raised.value)

    program = Path(model + served.PROGRAM_SUFFIX)
    program.unlink() if fault == "missing" else program.write_bytes(program.read_bytes()[:99])
    expected = error()
    with cached(tmp_path / "cache") as cache:
        assert error() == expected
    assert said(capfd) == cache.entries() == []


def test_only_a_layout_pass_mark_may_be_lost_from_a_transpose():
    """Paddle 3.3.1 printed these for PaddleSeg's PP-LiteSeg."""

    def described(attributes):
        printed = b'"pd_op.transpose" (%272) {' + attributes
        return pir.description_of(types.SimpleNamespace(description=printed))

    marked = described(b'perm:[0,2,3,1],source:"transfer_layout_pass",stop_gradient:[false]}')

    assert marked == described(b"perm:[0,2,3,1],stop_gradient:[false]}")
    assert marked != described(b'perm:[0,2,3,1],source:"other",stop_gradient:[false]}')


def test_predictors_that_are_made_at_once_are_right(cache, model):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        started = list(pool.map(cache.start, [model] * 8))

    assert {bits for bits, _ in started} == {bare(model)}
    assert started[-1][1] == "hit" and len(cache.entries()) == 1


def test_a_servers_thread_is_served_after_the_main_thread_has_returned(jobs, tmp_path):
    model = zoo.export("tails", tmp_path / "model")  # its weights are hashed in several chunks
    script = f"""
        import threading, zlib
        from cache.trial import cached

        def serve():
            threading.main_thread().join()
            with cached("cache") as cache:
                print("did:", [cache.start({model!r})[1] for _ in range(2)])

        threading.Thread(target=serve).start()
    """
    done = jobs.python(jobs.script(script, prelude=False))

    assert f"did: {[FIRST, 'hit']}" in done.stdout, done.stderr


def test_a_name_that_was_imported_first_is_served_and_restored(tmp_path, model, monkeypatch):
    script, original = types.ModuleType("script"), paddle.inference.create_predictor
    script.make = original
    monkeypatch.setitem(sys.modules, "script", script)
    setter = vars(Config)["delete_pass"]

    with cached(tmp_path / "cache") as cache:
        script.make(served.config_of(model))
        assert cache.outcome == FIRST

    assert script.make is paddle.inference.create_predictor is original
    assert vars(Config)["delete_pass"] is setter


def from_memory(config):
    program, params = (Path(f).read_bytes() for f in (config.prog_file(), config.params_file()))
    config.set_model_buffer(program, len(program), params, len(params))


def assert_declined(cache, capfd, reason):
    (line,) = said(capfd)
    assert reason in line and reason in cache.outcome
    assert cache.entries() == []


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        (lambda config: config.enable_use_gpu(10) or config.disable_gpu(), "Config.enable_use_gpu"),
        (lambda config: config.exp_disable_tensorrt_ops(["relu"]), "own executor on a CPU"),
        (lambda config: config.set_bfloat16_op({"relu"}), "lower precision"),
        (lambda config: config.enable_save_optim_model(False), "files of its own"),
    ],
)
def test_a_setting_that_cannot_be_keyed_is_declined_in_one_line(
    cache, model, capfd, setting, reason
):
    assert [cache.start(model, setting)[0] for _ in range(2)] == [bare(model)] * 2
    assert_declined(cache, capfd, reason)


def test_a_setter_of_a_later_release_is_declined(tmp_path, model, capfd, monkeypatch):
    monkeypatch.setattr(Config, "enable_magic", lambda config: None, raising=False)
    with cached(tmp_path / "cache") as cache:
        cache.start(model, lambda config: config.enable_magic())
        assert_declined(cache, capfd, "does not know (Config.enable_magic)")


@pytest.mark.paddle("2.6")  # on 3.x only a .pdmodel can be given so
def test_a_model_from_memory_is_never_stored(cache, model, capfd):
    assert cache.start(model, from_memory)[0] == bare(model)
    assert_declined(cache, capfd, "given from memory")


@pytest.mark.paddle("2.6")
def test_a_pass_from_python_is_declined(cache, model, capfd):
    @paddle.incubate.passes.ir.RegisterPass
    def users_own_pass():
        def pattern(x, y):
            return paddle.add(paddle.add(x, y), y)

        return pattern, lambda x, y: paddle.add_n([x, y, y])

    paddle.enable_static()
    cache.start(model, lambda config: config.pass_builder().append_pass("users_own_pass"))
    paddle.disable_static()
    assert_declined(cache, capfd, "cannot hold what users_own_pass does")


def test_a_config_from_before_the_cache_is_declined_and_so_is_its_copy(tmp_path, model, capfd):
    early = served.config_of(model)
    with cached(tmp_path / "cache") as cache:
        served.start(Config(early))
        served.start(early)
        assert_declined(cache, capfd, "made before the cache was turned on")


def test_a_copy_of_a_config_that_was_used_is_served(cache, model):
    config = served.config_of(model)
    served.start(Config(config))
    served.start(config)

    assert served.start(Config(config)).tobytes() == bare(model)
    assert cache.outcome == "hit"


@pytest.mark.parametrize("switch", ["forward", "backward", "all"])
def test_prim_is_declined(cache, model, capfd, switch):
    turn = getattr(paddle.base.core, f"_set_prim_{switch}_enabled")
    turn(True)
    try:
        cache.start(model)
    finally:
        turn(False)

    assert_declined(cache, capfd, "turned on prim")


def test_cinn_is_declined(cache, model, capfd, monkeypatch):
    """No wheel for a CPU has CINN, and so none has its flag."""
    monkeypatch.setenv("FLAGS_use_cinn", "1")
    cache.start(model)
    monkeypatch.delenv("FLAGS_use_cinn")
    monkeypatch.setattr(paddle.base.core, "globals", lambda: {"FLAGS_use_cinn": True})
    cache.start(model)

    assert_declined(cache, capfd, "FLAGS_use_cinn is set")


def test_an_unverified_release_is_declined(tmp_path, model, capfd, monkeypatch):
    monkeypatch.setattr(admission, "verification", types.SimpleNamespace(has_cache_at=lambda _: 0))
    with cached(tmp_path / "cache") as cache:
        assert cache.start(model)[0] == bare(model)
        assert_declined(cache, capfd, f"not verified against Paddle {paddle.__version__}")
    assert not verification.has_cache_at("another commit")


def test_a_pool_says_that_it_is_not_cached(cache, model, capfd):
    pool = paddle.inference.PredictorPool(served.config_of(model), 1)

    assert served.predict((getattr(pool, "retrieve", None) or pool.retrive)(0)).any()
    assert "PredictorPool" in said(capfd)[0]


def test_a_job_with_custom_ops_is_declined(jobs, model):
    """The library registers an op as `PD_BUILD_OP` does, without Paddle's slow headers."""
    (jobs.folder / "op.cpp").write_text("""
        #include <string>
        #include <vector>
        namespace paddle {
        struct CustomOpKernelContext;
        struct OpMetaInfoBuilder {
            OpMetaInfoBuilder(std::string&&, size_t);
            OpMetaInfoBuilder& Inputs(std::vector<std::string>&&);
            OpMetaInfoBuilder& Outputs(std::vector<std::string>&&);
            OpMetaInfoBuilder& SetKernelFn(void (*)(CustomOpKernelContext*));
            char room[256];
        };
        OpMetaInfoBuilder op("my_op", 0);
        auto& done = op.Inputs({"X"}).Outputs({"Out"}).SetKernelFn([](CustomOpKernelContext*) {});
        }
    """)
    script = f"""
        import ctypes, os, subprocess, zlib, paddle
        from cache.trial import cached
        libraries = [line.split()[-1] for line in open("/proc/self/maps") if "/paddle/" in line]
        subprocess.run(["c++", "-shared", "-fPIC", "op.cpp", "-o", "op.so", *set(libraries)])
        ctypes.CDLL("./op.so", os.RTLD_LAZY)
        with cached("cache") as cache:
            print(cache.start({model!r})[1])
    """
    done = jobs.python(jobs.script(script, prelude=False))

    assert "declined: the job has loaded custom ops" in done.stdout, done.stderr


@pytest.mark.paddle("3")
def test_a_pass_from_the_jobs_own_library_is_declined(jobs, model):
    """The library is loaded globally, and has the symbol by which Paddle's own are known."""
    (jobs.folder / "pass.cpp").write_text("""
        #include <functional>
        #include <memory>
        #include <string>
        #include <unordered_map>
        namespace pir {
        struct Pass { virtual ~Pass(); };
        std::unique_ptr<Pass> CreateSiluFusePass();
        struct PassRegistry {
            static PassRegistry& Instance();
            std::unordered_map<std::string, std::function<std::unique_ptr<Pass>()>> passes;
        };
        auto& done = PassRegistry::Instance().passes["my_pass"] = CreateSiluFusePass;
        }
        int TouchPirPassRegistrar_my_pass() { return 0; }
    """)
    script = f"""
        import ctypes, os, subprocess, paddle
        from cache.trial import cached
        library = paddle.base.libpaddle.__file__
        subprocess.run(["c++", "-shared", "-fPIC", "pass.cpp", "-o", "pass.so", library])
        ctypes.CDLL("./pass.so", os.RTLD_GLOBAL | os.RTLD_LAZY)
        with cached("cache") as cache:
            print(cache.start({model!r}, lambda it: it.enable_custom_passes(["my_pass"]))[1])
            print(cache.start({model!r}, lambda it: it.enable_custom_passes(passes=["my_pass"]))[1])
    """
    done = jobs.python(jobs.script(script, prelude=False))

    assert done.stdout.count("declined: the key cannot hold what my_pass does") == 2, done.stderr


def test_a_file_that_the_model_reads_is_never_frozen_into_an_entry(cache, tmp_path, capfd):
    table = tmp_path / "table.bin"

    class Reader(nn.Layer):
        path = str(table)

        def forward(self, x):
            return x + paddle.vision.ops.read_file(self.path).astype("float32").sum()

    table.write_bytes(b"\1\2\3\4")
    path = served.export(tmp_path / "reader", nn.Sequential(nn.Linear(4, 4), Reader()))
    old, _ = cache.start(path)
    assert_declined(cache, capfd, "Paddle folds read_file")
    table.write_bytes(b"\5\6\7\7")

    assert cache.start(path)[0] == bare(path) != old


def test_random_numbers_are_never_frozen_into_an_entry(cache, tmp_path):
    class Noisy(nn.Layer):
        def forward(self, x):
            return x + paddle.uniform([4]).exp()

    def seeded(seed, start):
        paddle.seed(seed)
        return start(path), paddle.rand([1]).item()

    path = served.export(tmp_path / "noisy", nn.Sequential(nn.Linear(4, 4), Noisy()))
    for seed in 1, 2:
        assert seeded(seed, lambda path: cache.start(path)[0]) == seeded(seed, bare)


def test_an_entry_whose_program_reads_back_a_bit_off_is_not_published(
    cache, tmp_path, capfd, monkeypatch
):
    model = served.export(tmp_path / "leaky", nn.Sequential(nn.LeakyReLU(0.25), nn.Linear(4, 2)))
    if served.PROGRAM_SUFFIX == ".json":
        generation, edit = pir, (b"0.25", b"0.25000003")
    else:
        generation, edit = legacy, [numpy.float32(each).tobytes() for each in (0.25, 0.25000003)]
    program_of = generation.program_of
    monkeypatch.setattr(generation, "program_of", lambda *args: program_of(*args).replace(*edit))

    assert cache.start(model)[0] == bare(model)
    assert_declined(cache, capfd, "does not read its optimised program back")


def spoil_weights(monkeypatch):
    read_into = store.Entry.read_into

    def spoiling(entry, index, buffer):
        read_into(entry, index, buffer)
        if index:  # the first blob is the program
            numpy.frombuffer(buffer, "uint8")[2::4] ^= 1

    monkeypatch.setattr(store.Entry, "read_into", spoiling)


def test_an_entry_whose_weights_would_read_back_otherwise_is_not_published(
    cache, model, capfd, monkeypatch
):
    tensors_in = entries._tensors_in

    def in_another_layout(*args):
        tensors = tensors_in(*args)
        for tensor in list(tensors.values())[:1]:
            tensor._set_layout("NHWC")
        return tensors

    monkeypatch.setattr(entries, "_tensors_in", in_another_layout)
    paddle.inference.create_predictor(served.config_of(model))

    assert_declined(cache, capfd, "in an order of its own")


def predict_both_ways(model):
    predictor = paddle.inference.create_predictor(served.config_of(model))
    bits = [served.predict(predictor, batch).tobytes() for batch in (served.IMAGE, -served.IMAGE)]
    for _ in range(2):
        if served.PROGRAM_SUFFIX != ".json":  # on 2.6 the other way crashes a bare job
            bits.append(served.predict(predictor).tobytes())
            continue
        bits.append(predictor.run([paddle.to_tensor(served.IMAGE)])[0].numpy().tobytes())
    return bits


def test_verifying_compares_the_first_predictions_cold_and_warm(tmp_path, model, capfd):
    expected = predict_both_ways(model)
    with cached(tmp_path / "cache", verify=True):
        assert [predict_both_ways(model) for _ in range(2)] == [expected] * 2

    assert "paddle-compile-prof: checked cache: 0 of 6 answers differed" in said(capfd)


def test_verifying_finds_a_wrong_entry_and_the_job_gets_paddles_answers(
    tmp_path, model, capfd, monkeypatch
):
    from paddle_compile_hooks.accelerate import comparisons

    expected = predict_both_ways(model)
    try:
        with cached(tmp_path / "cache", verify=True) as cache:
            paddle.inference.create_predictor(served.config_of(model))
            spoil_weights(monkeypatch)
            assert predict_both_ways(model) == expected
    finally:
        comparisons.BY_FIX.pop("cache").differences = 0

    lines = said(capfd)
    assert "differed from Paddle's own" in lines[0] and "1 of 1 answers differed" in lines[-1]
    assert cache.entries() == []
