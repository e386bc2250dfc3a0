"""Decides which predictors the cache can serve: those whose every setting it can put in a key.

Python cannot read most settings of a `Config`, so this records the calls that a job makes on each.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import weakref
from types import ModuleType
from typing import Any, Iterable, NamedTuple

from paddle_compile_hooks.accelerate import verification
from paddle_compile_hooks.accelerate.cache import Declined, legacy, pir
from paddle_compile_hooks.runtime.cpp import library, slots
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, argument, around
from paddle_compile_hooks.shared import capabilities

_CUSTOM_OPS = "_ZN6paddle13OpMetaInfoMap8InstanceEv"
_SIZE_WORD = 3  # of an unordered_map, which is all that this class holds
_CINN_FLAG = "FLAGS_use_cinn"


def _any_of(patterns: str) -> re.Pattern[str]:
    """Joins patterns. One that names `mkldnn` also stands for that method's newer name."""
    return re.compile("|".join(patterns.replace("mkldnn", "(mkl|one)dnn").split()))


# Their arguments are paths. The key holds what is in those files.
NAMING_THE_MODEL = _any_of("__init__ set_model set_prog_file set_params_file")
KEYED = _any_of("""
    delete_pass enable_custom_passes set_optimization_level switch_ir_optim enable_memory_optim
    enable_new_executor enable_new_ir set_cpu_math_library_num_threads
    (en|dis)able_mkldnn disable_mkldnn_fc_passes set_mkldnn_cache_capacity set_mkldnn_op
    disable_gpu disable_onnxruntime disable_glog_info
    switch_specify_input_names switch_use_feed_fetch_ops
""")
# These change nothing. The key reads what the job has done to the `pass_builder`.
HARMLESS = _any_of(r"""
    \w+_(enabled|disabled|collected) use_(gpu|xpu|opencl) (gpu|xpu)_device_id
    prog_file params_file model_dir model_from_memory ir_optim specify_input_name summary
    cpu_math_library_num_threads fraction_of_gpu_memory_for_pool memory_pool_init_size_mb
    shape_range_info_path tensorrt_(precision_mode|optimization_level) trt_allow_build_at_runtime
    tuned_tensorrt_dynamic_shape to_native_config xpu_config pass_builder
""")
DECLINED = {
    "it was given from memory, so it may be a secret": _any_of("set_model_buffer"),
    "it is not for Paddle's own executor on a CPU": _any_of(r"""
        enable_(use_gpu|xpu|ipu|custom_device|opencl|dlnne|cinn|onnxruntime|ort_optimization)
        enable_(lite|openvino)_engine (enable|set|mark|exp)_\w*(tensorrt|trt)\w* (set|load)_ipu_\w+
        set_xpu_\w+ set_exec_stream exp_enable_use_cutlass exp_sparse_conv_using_buffer nnadapter
        (set_)?dist_config
    """),
    "it uses a lower precision": _any_of(r"""
        enable_mkldnn_(bfloat16|int8) set_bfloat16_op enable_low_precision_io
        exp_(en|dis)able_mixed_precision_ops enable_quantizer quantizer_config
    """),
    "it has Paddle write or read files of its own": _any_of("""
        enable_save_optim_model use_optimized_model set_optim_cache_dir switch_ir_debug
        enable_profile collect_shape_range_info
    """),
}


def methods_of(config_class: type) -> list[str]:
    """Returns the public methods. The class also holds an enum and its members."""
    return [name for name in vars(config_class) if name[0].islower()]


class Call(NamedTuple):
    method: str
    arguments: str  # as JSON, where they are in the key


class Admitted(NamedTuple):
    generation: ModuleType  # `pir` or `legacy`
    is_translated: bool  # a legacy program that Paddle runs as PIR
    settings: Any  # all that the key holds of the `Config`


class Admission:
    def __init__(self, patches: Patches, cpp: bool) -> None:
        self.objection = _objection(cpp)  # to every predictor of this process
        self._core = capabilities.core()
        self._calls: weakref.WeakKeyDictionary[Any, list[Call]] = weakref.WeakKeyDictionary()
        self._used: weakref.WeakSet[Any] = weakref.WeakSet()
        if self.objection is None:
            for method in ("__init__", *methods_of(self._core.AnalysisConfig)):
                if not HARMLESS.fullmatch(method):
                    patches.set(self._core.AnalysisConfig, method, self._recording(method))

    def admit(self, config: Any) -> Admitted:
        """Raises `Declined` with the reason."""
        if self.objection:
            raise Declined(self.objection)
        calls = self._use(config)
        if not (config.prog_file() and config.params_file()) or config.model_dir():
            raise Declined("its Config names a folder, not a program and one file of weights")
        if not all(map(os.path.isfile, (config.prog_file(), config.params_file()))):
            raise Declined("its program or its weights are not in a plain file")
        _check_process(self._core)
        is_json = config.prog_file().endswith(".json")
        is_translated = not is_json and capabilities.imported().has_pir and config.new_ir_enabled()
        copy = self._core.AnalysisConfig(config)  # asking for its passes would change the job's
        passes = copy.pass_builder()
        settings = [calls, is_translated, passes.all_passes(), passes.analysis_passes()]
        if is_json or is_translated:
            _check_passes("TouchPirPassRegistrar_", _custom_passes(calls))
            return Admitted(pir, is_translated, settings)
        legacy.check(copy)
        _check_passes("TouchPassRegistrar_", passes.all_passes())
        return Admitted(legacy, False, settings)

    def _use(self, config: Any) -> list[Call]:
        """Returns the calls that made a `Config`. Paddle lets it serve one predictor."""
        if config not in self._calls:
            raise Declined("its Config was made before the cache was turned on")
        if config in self._used:
            raise Declined("its Config has already been used for a predictor")
        self._used.add(config)
        for method, _ in self._calls[config]:
            if not (KEYED.fullmatch(method) or NAMING_THE_MODEL.fullmatch(method)):
                reasons = (reason for reason, names in DECLINED.items() if names.fullmatch(method))
                reason = next(reasons, "it has a setting that the cache does not know")
                raise Declined(f"{reason} (Config.{method})")
        return self._calls[config]

    def _recording(self, method: str) -> Any:
        config_class = self._core.AnalysisConfig

        def note(args: Arguments, kwargs: Keywords) -> None:
            config, source = args[0], argument(args, kwargs, 1, "")
            calls = self._calls.pop(config, None)  # so that a fault here leaves it unknown
            if method == "__init__":
                calls = self._calls.get(source) if isinstance(source, config_class) else []
            if calls is not None:
                given = [args[1:], kwargs] if KEYED.fullmatch(method) else None
                self._calls[config] = [*calls, Call(method, json.dumps(given, default=_plain))]

        return around(getattr(config_class, method), "recording a Config", note)


def _objection(cpp: bool) -> str | None:
    paddle = capabilities.imported()
    if not verification.has_cache_at(paddle.commit):
        return f"the cache is not verified against Paddle {paddle.version}"
    return library.objection(cpp)


def _check_process(core: Any) -> None:
    """Declines what changes a predictor from outside its `Config`, and is not in the key."""
    custom_ops = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_size_t))(slots.address_of(_CUSTOM_OPS))
    if custom_ops()[_SIZE_WORD] or core.get_all_custom_device_type():
        raise Declined("the job has loaded custom ops or devices, which the key cannot hold")
    flags = core.globals()  # a build without CINN has no such flag
    cinn = flags[_CINN_FLAG] if _CINN_FLAG in flags else os.environ.get(_CINN_FLAG)
    if str(cinn).lower() in ("1", "true"):
        raise Declined(f"{_CINN_FLAG} is set, and the cache was never run with CINN")
    if core._is_fwd_prim_enabled() or core._is_bwd_prim_enabled():
        raise Declined("the job has turned on prim, which may decompose the program's ops")


def _check_passes(registrar: str, passes: Iterable[str]) -> None:
    """Declines a pass from outside Paddle's library, which can change under the same name."""
    for name in passes:
        function = registrar + name
        if not hasattr(slots.libpaddle(), f"_Z{len(function)}{function}v"):
            raise Declined(f"the key cannot hold what {name} does, which is not a pass of Paddle's")


def _custom_passes(calls: Iterable[Call]) -> list[str]:
    passes: list[str] = []
    for method, arguments in calls:
        if method == "enable_custom_passes":  # each call replaces the list of the one before
            args, kwargs = json.loads(arguments)
            passes = argument(args, kwargs, 0, "passes") or []
    return passes


def _plain(value: Any) -> Any:
    return sorted(value) if isinstance(value, (set, frozenset)) else value.tolist()
