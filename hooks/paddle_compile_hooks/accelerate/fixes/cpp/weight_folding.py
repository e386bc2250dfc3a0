"""Folding scales weights with oneDNN's scalar kernel. See cpp/weight_folding.cpp."""

from __future__ import annotations

from paddle_compile_hooks.accelerate.wiring import RUN_PASS, connect
from paddle_compile_hooks.runtime.patches import Patches

_OF_ONEDNN = (
    "dnnl_version",
    "dnnl_primitive_get_primitive_desc",
    "dnnl_primitive_desc_query",
    "dnnl_primitive_desc_query_md",
    "dnnl_primitive_desc_get_attr",
    "dnnl_primitive_attr_get_post_ops",
    "dnnl_post_ops_len",
    "dnnl_memory_desc_query",
    "dnnl_memory_get_data_handle",
)
_CALLS = {"in_parallel": "GOMP_parallel", **{name: name for name in _OF_ONEDNN}}
_REPLACES = {"execute": "libphi_core.so:dnnl_primitive_execute", "run_weight_pass": RUN_PASS}


def apply(patches: Patches) -> None:
    connect(patches, "weight-folding", _CALLS, _REPLACES)


RELIES_ON = ()
NEEDS_VERIFIED_COMMIT = True
