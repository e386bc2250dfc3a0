"""inplace_pass follows a chain of in-place ops back from each one. See cpp/inplace_chain.cpp."""

from __future__ import annotations

from paddle_compile_hooks.accelerate.wiring import RUN_PASS, connect
from paddle_compile_hooks.runtime.patches import Patches

_REPLACES = {
    # unordered_map<Value, Value>::operator[]
    "link": (
        "_ZNSt8__detail9_Map_baseIN3pir5ValueESt4pairIKS2_S2_ESaIS5_ENS_10_Select1stESt8equal_to"
        "IS2_ESt4hashIS2_ENS_18_Mod_range_hashingENS_20_Default_ranged_hashENS_20_Prime_rehash_"
        "policyENS_17_Hashtable_traitsILb1ELb0ELb1EEELb1EEixEOS2_"
    ),
    # unordered_map<Value, size_t>::_M_insert_unique_node
    "count_uses": (
        "_ZNSt10_HashtableIN3pir5ValueESt4pairIKS1_mESaIS4_ENSt8__detail10_Select1stESt8equal_to"
        "IS1_ESt4hashIS1_ENS6_18_Mod_range_hashingENS6_20_Default_ranged_hashENS6_20_Prime_rehash_"
        "policyENS6_17_Hashtable_traitsILb1ELb0ELb1EEEE21_M_insert_unique_nodeEmmPNS6_10_Hash_node"
        "IS4_Lb1EEEm"
    ),
    "run_chain_pass": RUN_PASS,
}


def apply(patches: Patches) -> None:
    connect(patches, "inplace-chain", {}, _REPLACES)


RELIES_ON = ()
NEEDS_VERIFIED_COMMIT = True
