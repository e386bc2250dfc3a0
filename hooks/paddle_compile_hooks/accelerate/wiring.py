"""Connects a fix or the cache in the C++ library to Paddle, by the names that fixes.h describes."""

from __future__ import annotations

import ctypes
from types import SimpleNamespace
from typing import Mapping

from paddle_compile_hooks.accelerate import comparisons, known_commits
from paddle_compile_hooks.accelerate.verification import StandDown
from paddle_compile_hooks.runtime import system
from paddle_compile_hooks.runtime.cpp import library, slots
from paddle_compile_hooks.runtime.patches import Patches
from paddle_compile_hooks.shared import capabilities

# Several fixes learn from this function which pass is running.
RUN_PASS = "_ZN3pir6detail11PassAdaptor7RunPassEPNS_4PassEPNS_9OperationENS_15AnalysisManagerEhb"
STRING = "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"  # `std::string`, mangled

# The addresses of our functions that Paddle's calls may still reach.
_reachable: set[int] = set()
_connected = SimpleNamespace()  # each name is set as one of its fix's patches, and goes with them


class _Redirection:
    """A slot that knows whether it was restored.

    It is not, if the timing layer has since chained onto our function. Chaining onto that layer
    again would make the two call each other without end.
    """

    def __init__(self, slot: slots.Slot, ours: int) -> None:
        self._slot, self._ours = slot, ours

    @property
    def value(self) -> int | None:
        return self._slot.value

    @value.setter
    def value(self, address: int) -> None:
        self._slot.value = address
        if address == self._ours:
            _reachable.add(self._ours)
        else:
            _reachable.discard(self._ours)


def connect(
    patches: Patches,
    fix: str,
    calls: Mapping[str, str],
    replaces: Mapping[str, str],
) -> None:
    """Applies a fix, given Paddle's symbol for each role, if its probe of the binary succeeds.

    Functions are replaced in the order given. The one that starts the fix's work comes last,
    so that it is also the first to be restored.
    """
    commit = capabilities.imported().commit
    if commit not in known_commits.COMMITS.values():
        raise StandDown(f"the C++ of Paddle's commit {commit[:8]} is not known to the fixes")
    prefix = fix.replace("-", "_")
    try:
        ours = library.load()
        called = {role: slots.address_of(symbol) for role, symbol in calls.items()}
        found = {role: slots.slot(symbol) for role, symbol in replaces.items()}
    except library.Unavailable as reason:
        raise StandDown(str(reason)) from None
    if not hasattr(ours, f"{prefix}_probe"):
        raise StandDown("the C++ layer was built for another standard library than Paddle's")

    counts = comparisons.Counts.in_dll(ours, f"{prefix}_comparisons")
    if counts.differences:
        raise StandDown("it differed from Paddle earlier in this process")

    addresses = {role: _address(ours, f"fixed_{role}") for role in replaces}
    replaced = {role: found[role].value for role in found if addresses[role] not in _reachable}
    for role, function in {**called, **replaced}.items():
        ctypes.c_void_p.in_dll(ours, f"paddle_{role}").value = function
    if not _passes_probe(ours, prefix):
        raise StandDown("this build of Paddle did not answer a trial call as the verified one does")

    counts.calls = counts.compared = counts.unchecked = 0
    comparisons.BY_FIX[fix] = counts
    patches.add(system.after_fork(counts.restart))
    for role, address in addresses.items():
        if address not in _reachable:
            patches.set(_Redirection(found[role], address), "value", address)
    patches.set(_connected, fix, True)


def connected() -> list[str]:
    """Returns the names of what is connected now: the fixes in C++, and the cache."""
    return sorted(vars(_connected))


def _passes_probe(ours: ctypes.CDLL, prefix: str) -> bool:
    probe = ours[f"{prefix}_probe"]
    probe.restype = ctypes.c_bool
    return bool(probe())


def _address(ours: ctypes.CDLL, function: str) -> int:
    return ctypes.addressof(ctypes.c_char.in_dll(ours, function))
