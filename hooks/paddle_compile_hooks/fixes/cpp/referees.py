"""The comparisons of a C++ fix with the function that it replaces, and the checking mode."""

from __future__ import annotations

import atexit
import ctypes
import os

from paddle_compile_hooks import faults

CHECKING_MODE = "PADDLE_COMPILE_PROF_CHECK_FIXES"


class Referee(ctypes.Structure):
    """As in cpp/fixes.h."""

    _fields_ = tuple(
        (field, ctypes.c_long) for field in ("checks_all", "calls", "compared", "differences")
    )


BY_FIX: dict[str, Referee] = {}


def appoint(fix: str, referee: Referee) -> None:
    BY_FIX[fix] = referee
    referee.checks_all = os.environ.get(CHECKING_MODE) == "1"
    if referee.checks_all:
        atexit.unregister(_say_totals)
        atexit.register(_say_totals)


def _say_totals() -> None:
    for fix, referee in BY_FIX.items():
        faults.say(f"checked {fix}: {referee.differences} of {referee.compared} answers differed")
