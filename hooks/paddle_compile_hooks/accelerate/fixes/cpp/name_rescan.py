"""The legacy executor searches all variables for each operand. See cpp/name_rescan.cpp."""

from __future__ import annotations

from paddle_compile_hooks.accelerate.wiring import connect
from paddle_compile_hooks.runtime.patches import Patches

_CALLS = {"variable_count": "_ZNK6paddle9framework13VariableScope7VarSizeEv"}
_REPLACES = {
    "name_by_id": "_ZNK6paddle9framework13VariableScope11GetNameByIdB5cxx11Ei",
    "convert": (
        "_ZN6paddle9framework18ProgramInterpreter7ConvertEPSt6vectorINS0_10OpFuncNodeESaIS3_EE"
    ),
}


def apply(patches: Patches) -> None:
    connect(patches, "name-rescan", _CALLS, _REPLACES)


RELIES_ON = ()
NEEDS_VERIFIED_COMMIT = True
