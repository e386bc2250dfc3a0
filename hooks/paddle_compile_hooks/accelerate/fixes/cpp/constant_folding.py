"""Folding sets up a whole executor for each op. See cpp/constant_folding.cpp."""

from __future__ import annotations

from paddle_compile_hooks.accelerate.wiring import RUN_PASS, STRING, connect
from paddle_compile_hooks.runtime.patches import Patches

_CALLS = {
    "local_variable": f"_ZNK6paddle9framework5Scope12FindLocalVarERK{STRING}",
    "copy_config": "_ZN6paddle9framework11interpreter15ExecutionConfigC1ERKS2_",
    "is_cpu": "_ZN3phi12is_cpu_placeERKNS_5PlaceE",
    "is_xpu": "_ZN3phi12is_xpu_placeERKNS_5PlaceE",
}
_REPLACES = {
    "parameter_name": "_ZN3pir25GetParameterNameFromValueB5cxx11ERKNS_5ValueE",
    "make_executor": (
        f"_ZN6paddle9framework15InterpreterCoreC1ERKN3phi5PlaceERKSt6vectorI{STRING}SaISC_EE"
        "PKN3pir5BlockEPNS0_5ScopeERKNS0_11interpreter15ExecutionConfigE"
    ),
    "id_of_name": f"_ZNK6paddle9framework18ValueExecutionInfo11GetIdByNameERK{STRING}",
    "make_collector": (
        "_ZN6paddle9framework37CreateInterpreterCoreGarbageCollectorERKN3phi5PlaceERKSt6vector"
        "ISt10unique_ptrINS0_15InstructionBaseESt14default_deleteIS7_EESaISA_EE"
    ),
    "erase_variables": f"_ZN6paddle9framework5Scope9EraseVarsERKSt6vectorI{STRING}SaIS8_EE",
    "run_folding_pass": RUN_PASS,
}


def apply(patches: Patches) -> None:
    connect(patches, "constant-folding", _CALLS, _REPLACES)


RELIES_ON = ()
NEEDS_VERIFIED_COMMIT = True
