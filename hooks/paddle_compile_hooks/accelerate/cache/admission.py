"""Decides which predictors the cache can serve: those whose every setting it can put in a key."""

from __future__ import annotations

import ctypes
import os
from types import ModuleType
from typing import Any, NamedTuple

from paddle_compile_hooks.accelerate import verification
from paddle_compile_hooks.accelerate.cache import Declined, legacy, pir
from paddle_compile_hooks.accelerate.cache.settings import Settings
from paddle_compile_hooks.runtime.cpp import library, slots
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.shared import capabilities

_CUSTOM_OPS = "_ZN6paddle13OpMetaInfoMap8InstanceEv"
_SIZE_WORD = 3  # of an unordered_map, which is all that this class holds


class Admitted(NamedTuple):
    generation: ModuleType  # `pir` or `legacy`
    is_translated: bool  # a legacy program that Paddle runs as PIR
    settings: Any  # all that the key holds of the `Config`


class Admission:
    def __init__(self, patches: Patches, cpp: bool) -> None:
        self.objection = _objection(cpp)  # to every predictor of this process
        self._core = capabilities.core()
        self._settings = None if self.objection else Settings(patches, self._core.AnalysisConfig)

    def admit(self, config: Any) -> Admitted:
        """Raises `Declined` with the reason."""
        if self.objection or self._settings is None:
            raise Declined(self.objection)
        calls = self._settings.take(config)
        if not (config.prog_file() and config.params_file()) or config.model_dir():
            raise Declined("its Config names a folder, not a program and one file of weights")
        if not all(map(os.path.isfile, (config.prog_file(), config.params_file()))):
            raise Declined("its program or its weights are not in a plain file")
        if _has_custom_ops() or self._core.get_all_custom_device_type():
            raise Declined("the job has loaded custom ops or devices, which the key cannot hold")
        is_json = config.prog_file().endswith(".json")
        is_translated = not is_json and capabilities.imported().has_pir and config.new_ir_enabled()
        generation = pir if is_json or is_translated else legacy
        copy = self._core.AnalysisConfig(config)  # asking for its passes would change the job's
        generation.check(copy)
        passes = copy.pass_builder()
        settings = [calls, is_translated, passes.all_passes(), passes.analysis_passes()]
        return Admitted(generation, is_translated, settings)


def _objection(cpp: bool) -> str | None:
    paddle = capabilities.imported()
    if not verification.has_cache_at(paddle.commit):
        return f"the cache is not verified against Paddle {paddle.version}"
    return library.objection(cpp)


def _has_custom_ops() -> bool:
    registry = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_size_t))(slots.address_of(_CUSTOM_OPS))
    return bool(registry()[_SIZE_WORD])
