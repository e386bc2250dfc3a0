"""`to_static` leaves the same functions unconverted, and reads each library's list once."""

import copy
import math
import os
import types
from unittest import mock

import numpy as np
import paddle
import pytest

from fixes.tracing.traces import bare_and_fixed, dy2static, needs, same_with_fixes

pytestmark = [pytest.mark.paddle("2.6.2", "3"), needs("library-relisting")]


class EqualToAll:
    """It cannot be hashed either."""

    def __call__(self):
        pass

    def __eq__(self, other):
        return True


def own():
    pass


def test_the_same_functions_are_left_alone():
    calls = dy2static("convert_call_func")
    listed = [np.add, np.linalg.norm, np.ndarray, os.getcwd, os.path.join, copy.deepcopy]
    others = [math.isqrt, paddle.tanh, paddle.nn.Sequential(), np.ones(2).sum, EqualToAll(), own]
    verdicts = same_with_fixes(lambda: [calls.is_unsupported(each) for each in listed + others])
    assert all(verdicts[: len(listed)])
    assert not any(verdicts[-2:])


def test_a_module_counts_from_when_it_is_ignored_as_it_was_last_listed():
    calls = dy2static("convert_call_func")

    def verdicts():
        library = types.ModuleType("library")
        library.early, late = EqualToAll(), EqualToAll()
        with mock.patch.object(calls, "BUILTIN_LIKELY_MODULES", []):
            yield calls.is_unsupported(library.early)
            paddle.jit.ignore_module([library])
            yield calls.is_unsupported(library.early)
            library.late = late
            yield calls.is_unsupported(late)
            calls.get_module_functions.cache_clear()
            yield calls.is_unsupported(late)

    assert same_with_fixes(lambda: list(verdicts())) == [False, True, False, True]


def test_a_list_is_read_once():
    calls = dy2static("convert_call_func")

    class CountedList(list):
        reads = 0

        def __iter__(self):
            self.reads += 1
            return super().__iter__()

    def reads():
        listed = CountedList(calls.get_module_functions(copy))
        with mock.patch.multiple(
            calls, BUILTIN_LIKELY_MODULES=[copy], get_module_functions=lambda module: listed
        ):
            for _ in range(5):
                calls.is_unsupported(own)
        return listed.reads

    assert bare_and_fixed(reads) == [5, 1]
