"""inplace_pass walks the whole block for each op. See cpp/inplace_externals.cpp."""

from __future__ import annotations

from paddle_compile_hooks.accelerate.wiring import RUN_PASS, connect
from paddle_compile_hooks.runtime.patches import Patches

_CALLS = {
    "create_inplace_pass": (
        "_ZN3pir17CreateInplacePassERKSt3set"
        "INSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESt4lessIS6_ESaIS6_EE"
    ),
}
_REPLACES = {
    "external_values": "_ZN3pir20GetUsedExternalValueERKNS_5BlockE",
    "run_pass": RUN_PASS,
}


def apply(patches: Patches) -> None:
    connect(patches, "inplace-externals", _CALLS, _REPLACES)


RELIES_ON = ()
NEEDS_VERIFIED_COMMIT = True
