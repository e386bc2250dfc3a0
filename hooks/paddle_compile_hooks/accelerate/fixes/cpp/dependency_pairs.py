"""The executor lists all ordered pairs of ops. See cpp/dependency_pairs.cpp."""

from __future__ import annotations

from paddle_compile_hooks.accelerate.wiring import connect
from paddle_compile_hooks.runtime.patches import Patches

_BUILDER = "6paddle9framework11interpreter17DependencyBuilder"
_PIR_BUILDER = "6paddle9framework11interpreter20PirDependencyBuilder"

_CALLS = {
    "construct_builder": f"_ZN{_BUILDER}C1Ev",
    "destroy_builder": f"_ZN{_BUILDER}D1Ev",
    "graph": f"_ZNK{_BUILDER}13GetDependencyEv",
}
_REPLACES = {
    "add_edge": f"_ZN{_BUILDER}15AddDownstreamOpEmm",
    "shrink_edges": f"_ZN{_BUILDER}19ShrinkDownstreamMapEv",
    "build_legacy": f"_ZN{_BUILDER}5BuildERKSt6vectorINS0_11InstructionESaIS4_EE",
    "build_pir": f"_ZN{_PIR_BUILDER}5BuildESt6vectorIPNS0_15InstructionBaseESaIS5_EE",
}


def apply(patches: Patches) -> None:
    connect(patches, "dependency-pairs", _CALLS, _REPLACES)


RELIES_ON = ()
NEEDS_VERIFIED_COMMIT = True
