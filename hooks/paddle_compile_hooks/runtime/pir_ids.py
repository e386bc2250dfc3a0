"""The counter from which PIR numbers its ops. It is private to Paddle, and exported on Linux."""

from __future__ import annotations

import ctypes
import sys

SYMBOL = "_ZZN3pir9Operation10GenerateIdEvE3uid"


def last_op_id() -> ctypes.c_uint64:
    """Returns a live view of the counter, or raises ValueError where it is not exported."""
    library = ctypes.CDLL(sys.modules["paddle.base.libpaddle"].__file__)
    return ctypes.c_uint64.in_dll(library, SYMBOL)
