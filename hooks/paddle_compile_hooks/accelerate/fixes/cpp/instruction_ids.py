"""For each op, the PIR executor copies the names of all values. See cpp/instruction_ids.cpp."""

from __future__ import annotations

from paddle_compile_hooks.accelerate.wiring import connect
from paddle_compile_hooks.runtime.patches import Patches

_INSTRUCTION = "6paddle9framework15InstructionBase"
_TABLE = "6paddle9framework18ValueExecutionInfo"
_IDS_BY_VALUE = (
    "RKSt13unordered_mapIN3pir5ValueESt6vectorIiSaIiEESt4hashIS4_ESt8equal_toIS4_E"
    "SaISt4pairIKS4_S7_EEE"
)

_CALLS = {
    "inplace_pairs": f"_ZNK{_INSTRUCTION}11InplaceInfoEv",
    "name_of_value": f"_ZNK{_TABLE}10GetVarNameB5cxx11EN3pir5ValueE",
    "name_of_variable": f"_ZNK{_TABLE}10GetVarNameB5cxx11EPKNS0_8VariableE",
}
_REPLACES = {
    "value_names": f"_ZNK{_TABLE}16GetValue2VarNameB5cxx11Ev",
    "set_inputs": f"_ZN{_INSTRUCTION}9SetInputsE{_IDS_BY_VALUE}",
    "set_outputs": f"_ZN{_INSTRUCTION}10SetOutputsE{_IDS_BY_VALUE}",
    "init_ids": (
        f"_ZN{_INSTRUCTION}20InitInputsOutputsIdsEPN3pir9OperationERKNS0_18ValueExecutionInfoE"
    ),
    "build_instructions": "_ZN6paddle9framework14PirInterpreter16BuildInstructionEv",
}


def apply(patches: Patches) -> None:
    connect(patches, "instruction-ids", _CALLS, _REPLACES)


RELIES_ON = ()
NEEDS_VERIFIED_COMMIT = True
