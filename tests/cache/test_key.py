"""Whatever may change a predictor is in the key, and a miss names it. Nothing else is."""

import ctypes
import os
import shutil
from pathlib import Path

import paddle
import pytest

from cache import zoo
from cache.trial import FIRST, bare, cached
from cpp import served
from paddle_compile_hooks.accelerate import fixes
from paddle_compile_hooks.accelerate.cache import admission, entries, key

pytestmark = pytest.mark.paddle("2.6", "3")

Config = paddle.inference.Config


@pytest.fixture
def warm(cache, model):
    assert cache.start(model) == (bare(model), FIRST)
    return cache


def test_each_method_of_a_config_is_keyed_declined_or_harmless():
    tables = admission.KEYED, admission.NAMING_THE_MODEL, admission.HARMLESS
    methods = [name for name in dir(Config) if name[0].islower()]
    homes = {
        name: sum(bool(table.fullmatch(name)) for table in (*tables, *admission.DECLINED.values()))
        for name in methods
    }

    assert len(methods) > 80 and set(methods) == set(admission.methods_of(Config))
    assert {name: count for name, count in homes.items() if count != 1} == {}


def test_a_harmless_method_takes_no_argument_and_returns_something():
    for name in filter(admission.HARMLESS.fullmatch, admission.methods_of(Config)):
        parameters, result = getattr(Config, name).__doc__.splitlines()[0].split(" -> ")
        assert "," not in parameters and result != "None", name


def test_a_copy_of_the_files_at_another_time_and_path_hits(warm, model, tmp_path):
    for suffix in served.PROGRAM_SUFFIX, ".pdiparams":
        shutil.copy(model + suffix, tmp_path / f"模型 2{suffix}")

    assert warm.start(tmp_path / "模型 2") == (bare(model), "hit")


def test_weights_that_changed_under_the_same_time_stamp_miss(warm, model):
    weights = Path(model + ".pdiparams")
    stamp, content = weights.stat(), bytearray(weights.read_bytes())
    content[-2] ^= 0x40
    weights.write_bytes(content)
    os.utime(weights, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))

    assert warm.start(model) == (bare(model), "miss: the weights changed")
    assert warm.start(model)[1] == "hit" and len(warm.entries()) == 2


def test_another_model_at_the_same_path_misses(warm, model):
    zoo.export("segmenter", model)

    assert warm.start(model) == (bare(model), "miss: the program and the weights changed")


SETTINGS = {
    "a deleted pass": lambda config: config.delete_pass("conv2d_bn_onednn_fuse_pass"),
    "a pass deleted in the builder": lambda config: config.pass_builder().delete_pass(
        "fc_fuse_pass"
    ),
    "threads": lambda config: config.set_cpu_math_library_num_threads(2),
    "a set of ops": lambda config: config.set_mkldnn_op({"conv2d", "relu"}),
    "a keyword": lambda config: config.switch_specify_input_names(x=True),
}
if served.PROGRAM_SUFFIX == ".json":
    SETTINGS["the level"] = lambda config: config.set_optimization_level(1)
    SETTINGS["custom passes"] = lambda config: config.enable_custom_passes(["silu_fuse_pass"], True)


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_misses_once_and_is_followed_through_a_copy(warm, model, name):
    expected, outcome = warm.start(model, SETTINGS[name])
    original = served.config_of(model)
    SETTINGS[name](original)
    copy = Config(original)
    original.disable_gpu()

    assert outcome == "miss: the Config changed"
    assert served.start(copy).tobytes() == expected
    assert warm.outcome == "miss: the Config changed"  # a copy may differ from its original
    assert warm.start(model, SETTINGS[name]) == (expected, "hit")


def test_a_flag_is_named(warm, model):
    name = "FLAGS_eager_delete_tensor_gb"
    before = paddle.get_flags(name)
    paddle.set_flags({name: 1.5})
    try:
        assert warm.start(model)[1] == f"miss: {name} changed"
    finally:
        paddle.set_flags(before)
    assert warm.start(model)[1] == "hit"


@pytest.mark.parametrize(
    ("variable", "outcome"),
    [
        ("ONEDNN_DEFAULT_FPMATH_MODE", "miss: $ONEDNN_DEFAULT_FPMATH_MODE changed"),
        ("MKL_CBWR", "miss: $MKL_CBWR changed"),
        ("MKL_VERBOSE", "hit"),
        ("HOSTNAME", "hit"),
    ],
)
def test_a_variable_counts_if_it_can_change_a_result(warm, model, monkeypatch, variable, outcome):
    monkeypatch.setenv(variable, "STRICT")

    assert warm.start(model)[1] == outcome


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("_cpu", lambda: ["another"], "the CPU differs"),
        ("_build", lambda: ["another"], "Paddle's build changed"),
        ("VERSION", "99", "the profiler's version changed"),
    ],
)
def test_another_machine_or_release_is_named(warm, model, monkeypatch, name, value, cause):
    assert "sse2" in key._cpu()[1] and len(key._build()) > 8
    monkeypatch.setattr(key, name, value)

    assert warm.start(model)[1] == f"miss: {cause}"


def test_another_rounding_mode_misses(warm, model):
    libm, upward = ctypes.CDLL("libm.so.6"), 0x800
    libm.fesetround(upward)
    try:
        assert warm.start(model)[1].startswith("miss: the CPU differs")
    finally:
        libm.fesetround(0)


def test_only_a_fix_in_cpp_counts(warm, model):
    def outcome_with(fix):
        with cached(warm.folder, only=[fix]):
            assert fix in fixes.applied()
            return warm.start(model)[1]

    is_pir = served.PROGRAM_SUFFIX == ".json"
    in_python, in_cpp = "input-rescan" if is_pir else "block-resync", "dependency-pairs"

    assert outcome_with(in_python) == "hit"
    assert outcome_with(in_cpp) == "miss: the choice of fixes changed"


@pytest.mark.parametrize("how", ["replaced", "edited", "edited and restored"])
def test_a_file_that_changes_after_it_was_hashed_is_never_stored_under_the_old_key(
    cache, model, monkeypatch, how
):
    weights, old_bits = Path(model + ".pdiparams"), bare(model)
    old, optimise = weights.read_bytes(), entries.Maker.optimise

    def changing(*args):
        if how == "replaced":
            weights.unlink()
        weights.write_bytes(old[:-4] + b"\0\0\x80\x42")
        live = optimise(*args)
        if how == "edited and restored":
            weights.write_bytes(old)
        return live

    with monkeypatch.context() as patch:
        patch.setattr(entries.Maker, "optimise", changing)
        cache.start(model)
    weights.write_bytes(old)

    assert "its files changed while they were read" in cache.outcome
    assert cache.start(model) == (old_bits, FIRST)
