"""Records the calls that a job makes on each `Config`, since Python cannot read most settings."""

from __future__ import annotations

import json
import re
import weakref
from typing import Any

from paddle_compile_hooks.accelerate.cache import Declined
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.runtime.wrappers import Arguments, Keywords, argument, around


def _any_of(patterns: str) -> re.Pattern[str]:
    """Each pattern that names `mkldnn` also stands for that method's newer name."""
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
    """The public methods. The class also holds an enum and its members."""
    return [name for name in vars(config_class) if name[0].islower()]


class Settings:
    def __init__(self, patches: Patches, config_class: Any) -> None:
        self._class = config_class
        self._calls: weakref.WeakKeyDictionary[Any, list[tuple[str, str]]]
        self._calls = weakref.WeakKeyDictionary()
        for name in ("__init__", *methods_of(config_class)):
            if not HARMLESS.fullmatch(name):
                patches.set(config_class, name, self._recording(name))

    def take(self, config: Any) -> list[tuple[str, str]]:
        """Returns the calls that made a `Config`, once: Paddle lets it serve one predictor."""
        calls = self._calls.pop(config, None) if isinstance(config, self._class) else None
        if calls is None:
            raise Declined("its Config was made before the cache was turned on")
        for name, _ in calls:
            if not (KEYED.fullmatch(name) or NAMING_THE_MODEL.fullmatch(name)):
                reasons = (reason for reason, names in DECLINED.items() if names.fullmatch(name))
                reason = next(reasons, "it has a setting that the cache does not know")
                raise Declined(f"{reason} (Config.{name})")
        return calls

    def _recording(self, name: str) -> Any:
        def note(args: Arguments, kwargs: Keywords) -> None:
            config, source = args[0], argument(args, kwargs, 1, "")
            if name == "__init__":
                earlier = self._calls.get(source) if isinstance(source, self._class) else []
                if earlier is not None:
                    self._calls[config] = list(earlier)
            calls = self._calls.pop(config, None)  # so that a fault here leaves it unknown
            if calls is not None:
                given = [args[1:], kwargs] if KEYED.fullmatch(name) else None
                self._calls[config] = [*calls, (name, json.dumps(given, default=_plain))]

        return around(getattr(self._class, name), "recording a Config", note)


def _plain(value: Any) -> Any:
    return sorted(value) if isinstance(value, (set, frozenset)) else value.tolist()
