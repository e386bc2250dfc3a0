"""A method that is converted once behaves as if it had been converted for each object."""

import re
import sys
from unittest import mock

import paddle
import pytest

from fixes.legacy.twins import FIXES, describe, fixed
from fixes.legacy.vocabulary import base

pytestmark = pytest.mark.paddle("2")

SCALE = 1.0
CALLS = 0


def scaled(self, x, seen=[]):  # noqa: B006  (Each conversion has its own default.)
    global CALLS
    CALLS += 1
    seen.append(x)
    # Converted code has a copy of the globals. This changes those that the next copy is made of.
    self.module.SCALE += 1
    if x.mean() > 0:
        x = x * SCALE
    return x + CALLS + len(seen)


def fails_in_the_last(self, x):
    return x.reshape([7]) if self.is_last else x + 1


def network(forward, depth=3):
    cell = type("Cell", (paddle.nn.Layer,), {"forward": forward, "module": sys.modules[__name__]})
    cells = [cell() for _ in range(depth)]
    for each in cells:
        each.is_last = each is cells[-1]
    return paddle.jit.to_static(paddle.nn.Sequential(*cells), full_graph=True)


@pytest.fixture(autouse=True)
def dynamic_mode():
    with base.dygraph.guard():
        yield


def run(forward, chosen):
    with fixed(chosen), base.unique_name.guard(), mock.patch.dict(globals(), SCALE=1.0):
        model = network(forward)
        try:
            values = model(paddle.ones([2])).tolist()
        except ValueError as error:
            return re.sub(r"\S*to_static_tmp\S*", "", str(error))
        blocks = describe(model.forward.main_program)
        return values, [[op[0] for op in block["ops"]] for block in blocks]


def test_each_object_keeps_its_own_globals_and_defaults():
    plain, with_fixes = [run(scaled, chosen) for chosen in ((), FIXES)]
    assert with_fixes == plain
    assert plain[0] == [26.0, 26.0]


def test_an_error_names_the_same_line():
    plain, with_fixes = [run(fails_in_the_last, chosen) for chosen in ((), FIXES)]
    assert with_fixes == plain
    assert "x.reshape([7])" in plain


def test_a_method_is_converted_once():
    cache = paddle.jit.dy2static.program_translator.FunctionCache
    with fixed(), mock.patch.object(
        cache, "_convert", autospec=True, side_effect=cache._convert
    ) as convert:
        network(scaled, depth=5)(paddle.ones([2]))
    assert [call[0][1].__name__ for call in convert.call_args_list].count("scaled") == 1
