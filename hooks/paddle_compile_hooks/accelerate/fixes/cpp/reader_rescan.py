"""The executor walks all readers of a variable for each new one. See cpp/reader_rescan.cpp."""

from __future__ import annotations

from paddle_compile_hooks.accelerate.wiring import connect
from paddle_compile_hooks.runtime.patches import Patches

_REPLACES = {
    "add_reader": (
        "_ZN6paddle9framework11interpreter17DependencyBuilder16UpdateVarMinRwOpERKSt3mapImSt3setIm"
        "St4lessImESaImEES6_SaISt4pairIKmS8_EEEPS3_ImNSt7__cxx114listImS7_EES6_SaIS9_ISA_SI_EEEmm"
    ),
}


def apply(patches: Patches) -> None:
    connect(patches, "reader-rescan", {}, _REPLACES)


RELIES_ON = ()
NEEDS_VERIFIED_COMMIT = True
