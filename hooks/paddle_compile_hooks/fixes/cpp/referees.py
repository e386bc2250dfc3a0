"""The comparisons of a C++ fix with the function that it replaces, and the checking mode."""

from __future__ import annotations

import atexit
import ctypes
import enum
import os

from paddle_compile_hooks import faults

CHECKING_MODE = "PADDLE_COMPILE_PROF_CHECK_FIXES"


class Schedule(enum.IntEnum):
    """The calls at which the original runs beside the fix."""

    NEVER = 0
    AT_POWERS_OF_TWO = 1
    ALWAYS = 2


class Referee(ctypes.Structure):
    """As in cpp/fixes.h."""

    _fields_ = tuple(
        (field, ctypes.c_long) for field in ("schedule", "calls", "compared", "differences")
    )


BY_FIX: dict[str, Referee] = {}


def appoint(fix: str, referee: Referee, schedule: Schedule) -> None:
    BY_FIX[fix] = referee
    referee.schedule = schedule
    if os.environ.get(CHECKING_MODE) == "1":
        referee.schedule = Schedule.ALWAYS
        atexit.unregister(_say_totals)
        atexit.register(_say_totals)


def _say_totals() -> None:
    for fix, referee in BY_FIX.items():
        faults.say(f"checked {fix}: {referee.differences} of {referee.compared} answers differed")
