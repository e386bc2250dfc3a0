"""Where 64-bit CPython keeps what the probe reads, in bytes from the start of each struct."""

from __future__ import annotations

import sys

VERSIONS = ((3, 7), (3, 8), (3, 9), (3, 10), (3, 11), (3, 12), (3, 13))
VERSION = sys.version_info[:2]
WORD = 8


def _by_version(*offsets: int) -> int:
    """Picks this version's offset. An unknown version gets 0, and is refused before its use."""
    return dict(zip(VERSIONS, offsets)).get(VERSION, 0)


__ = 0  # no such field in this version

# fmt: off
#                                 3.7  3.8  3.9 3.10 3.11 3.12 3.13
THREAD_CFRAME =       _by_version( __,  __,  __,  __,  56,  56,  __)
CURRENT_FRAME =       _by_version( 24,  24,  24,  24,   8,   0,  72)  # in the cframe, if any
FRAME_CALLER =        _by_version( 24,  24,  24,  24,  48,   8,   8)
FRAME_CODE =          _by_version( 32,  32,  32,  32,  32,   0,   0)
FRAME_GLOBALS =       _by_version( 48,  48,  48,  48,   8,  24,  24)
FRAME_NAMESPACE =     _by_version( 56,  56,  56,  56,  24,  40,  40)  # f_locals
FRAME_INSTRUCTION =   _by_version(104, 104, 104,  96,  56,  56,  56)
FRAME_OWNER =         _by_version( __,  __,  __,  __,  __,  70,  70)
FRAME_SLOTS =         _by_version(360, 360, 360, 352,  72,  72,  72)  # variables, then the stack
INSTRUCTION_UNIT =    _by_version(  1,   1,   1,   2,  __,  __,  __)  # later it is a pointer
CODE_FLAGS =          _by_version( 32,  36,  36,  36,  48,  48,  48)
CODE_FIRST_LINE =     _by_version( 36,  40,  40,  40,  72,  68,  68)
CODE_BYTES =          _by_version( 40,  48,  48,  48,  __,  __,  __)
CODE_FILE =           _by_version( 96, 104, 104, 104, 112, 112, 112)
CODE_NAME =           _by_version(104, 112, 112, 112, 120, 120, 120)
CODE_LINE_TABLE =     _by_version(112, 120, 120, 120, 136, 136, 136)
CODE_INSTRUCTIONS =   _by_version( __,  __,  __,  __, 184, 192, 200)
GENERATOR_FRAME =     _by_version( 16,  16,  16,  16,  80,  72,  72)  # embedded from 3.11
ASCII_TEXT =          _by_version( 48,  48,  48,  48,  48,  40,  40)
WIDE_TEXT =           _by_version( 72,  72,  72,  72,  72,  56,  56)
KEYS_COUNT =          _by_version( 32,  32,  32,  32,  24,  24,  24)
KEYS_INDICES =        _by_version( 40,  40,  40,  40,  32,  32,  32)
SPLIT_VALUES =        _by_version(  0,   0,   0,   0,   0,   0,   8)
TYPE_SHARED_KEYS =    _by_version( __,  __,  __,  __, 872, 880, 880)
# fmt: on

# The same in every version.
BODY = 16  # after the reference count and the type; a container's size comes first
BYTES_DATA = 32
ITEMS = 24  # a tuple's items, or the pointer to a list's
DICT_KEYS = 32  # followed by the pointer to the values, where the keys are shared
MANAGED_DICT = -24
MANAGED_VALUES = -32  # 3.11 only
TYPE_NAME = 24
TYPE_FLAGS = 168
TYPE_NEXT = 224
TYPE_DICT_OFFSET = 288

OWNED_BY_C_STACK = 3  # a frame that only marks where C called Python

# Bits of a type's flags.
HAS_INLINE_VALUES = 1 << 2
HAS_MANAGED_DICT = 1 << 4
IS_IMMUTABLE = 1 << 8
IS_ON_HEAP = 1 << 9
IS_LIST = 1 << 25
IS_TUPLE = 1 << 26
IS_DICT = 1 << 29
IS_TYPE = 1 << 31
