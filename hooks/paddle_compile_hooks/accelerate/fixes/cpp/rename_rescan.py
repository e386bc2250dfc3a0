"""The PIR executor walks all values to rename each one. See cpp/rename_rescan.cpp."""

from __future__ import annotations

from paddle_compile_hooks.accelerate.wiring import STRING, connect
from paddle_compile_hooks.runtime.patches import Patches

_TABLE = "6paddle9framework18ValueExecutionInfo"

_CALLS = {"variables": f"_ZNK{_TABLE}10GetVarListEv"}
_REPLACES = {
    "add_variable": f"_ZN{_TABLE}3AddEN3pir5ValueERK{STRING}",
    "add_value": f"_ZN{_TABLE}16AddValue2VarNameEN3pir5ValueERK{STRING}",
    "update_value": f"_ZN{_TABLE}19UpdateValue2VarNameEN3pir5ValueERK{STRING}",
    "rename": f"_ZN{_TABLE}6RenameERK{STRING}S9_",
    "build_scope": (
        f"_ZN6paddle9framework10BuildScopeERKN3pir5BlockERK{STRING}"
        "RKNS0_11interpreter15ExecutionConfigEPNS0_18ValueExecutionInfoE"
    ),
}


def apply(patches: Patches) -> None:
    connect(patches, "rename-rescan", _CALLS, _REPLACES)


RELIES_ON = ()
NEEDS_VERIFIED_COMMIT = True
