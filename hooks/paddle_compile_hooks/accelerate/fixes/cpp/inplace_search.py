"""inplace_pass searches the block for each op that it rewrites. See cpp/inplace_search.cpp."""

from __future__ import annotations

from paddle_compile_hooks.accelerate.wiring import RUN_PASS, STRING, connect
from paddle_compile_hooks.runtime.patches import Patches

_CALLS = {
    "context": "_ZN3pir9IrContext8InstanceEv",
    "text_attribute": f"_ZN3pir12StrAttribute3getEPNS_9IrContextERK{STRING}",
}
_REPLACES = {
    # unordered_map<Operation*, string>::operator[]
    "choose_op": (
        f"_ZNSt8__detail9_Map_baseIPN3pir9OperationESt4pairIKS3_{STRING}ESaISC_ENS_10_Select1stESt8"
        "equal_toIS3_ESt4hashIS3_ENS_18_Mod_range_hashingENS_20_Default_ranged_hashENS_20_Prime_"
        "rehash_policyENS_17_Hashtable_traitsILb0ELb0ELb1EEELb1EEixEOS3_"
    ),
    "count_rewrites": f"_ZN3pir4Pass3SetIlEEvRK{STRING}PT_",
    "run_search_pass": RUN_PASS,
}


def apply(patches: Patches) -> None:
    connect(patches, "inplace-search", _CALLS, _REPLACES)


RELIES_ON = ()
NEEDS_VERIFIED_COMMIT = True
